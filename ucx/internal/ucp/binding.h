// What Go calls. UCX's handles cross as integers, and the structures that Go
// sees hold no pointers, so that cgo has nothing to check on each call.

#ifndef WEFT_UCP_BINDING_H
#define WEFT_UCP_BINDING_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucp/api/ucp.h>

// A weft_log receives what UCX logs during one call, since a status alone
// seldom says what went wrong.
struct weft_log {
	char text[1024];
};

enum { WEFT_INLINE = 208 }; // which makes a slot four cache lines

// A weft_slot is one operation's record.
struct weft_slot {
	uintptr_t worker;
	uintptr_t request; // UCX's, while the operation is pending
	uint64_t tag;      // of the message received
	uint64_t length;   // likewise
	int32_t status;
	int32_t id;   // positive
	int64_t next; // the id of the slot that completed next, or zero
	char data[WEFT_INLINE];
};

struct weft_worker {
	ucp_context_h context;
	ucp_worker_h handle;
	ucp_datatype_t copied;          // see weft_make_copied
	char *info;                     // what UCX prints about its settings and transports
	struct weft_slot *first, *last; // completed, and not yet reported
	int tag_offset;                 // see weft_find_tag_offset; zero if unknown
	int polls;                      // the most in one weft_progress
	bool suppress_log;              // polls drop UCX's warnings and errors
};

// library.c
void weft_capture_log(struct weft_log *log);
ucs_status_t weft_init(struct weft_log *log, int ranks, int local_ranks, struct weft_worker *w);

// filesize.c
void weft_block_sigxfsz(sigset_t *old);
void weft_discard_sigxfsz(const sigset_t *old);

// worker.c
enum { WEFT_IDLE = -1 };
ucs_status_t weft_open(struct weft_log *log, int ranks, int local_ranks, struct weft_worker *w);
void weft_destroy_worker(struct weft_log *log, struct weft_worker *w);
void weft_destroy_context(struct weft_log *log, struct weft_worker *w);
void weft_complete(struct weft_slot *s, ucs_status_t status);
int32_t weft_progress(uintptr_t worker);
ucs_status_t weft_arm(struct weft_worker *w);
ucs_status_t weft_connect(struct weft_log *log, struct weft_slot *s, const char *address, bool handle_errors, uintptr_t *ep);
void weft_disconnect(uintptr_t ep);
bool weft_send_now(uintptr_t ep, const char *buf, size_t n, uint64_t tag);

// copied.c
ucs_status_t weft_make_copied(ucp_datatype_t *type);

// slot.c. A memh is the buffer's ucp_mem_h, or one of these.
enum {
	WEFT_UNREGISTERED, // UCX registers the buffer if it needs to
	WEFT_COPIED,       // UCX must not try
};
ucs_status_t weft_send(struct weft_slot *s, uintptr_t ep, char *buf, size_t n, uintptr_t memh, uint64_t tag, bool sync);
ucs_status_t weft_recv(struct weft_slot *s, char *buf, size_t n, uintptr_t memh, uint64_t tag, uint64_t mask);
ucs_status_t weft_recv_claimed(struct weft_slot *s, char *buf, size_t n, uintptr_t memh, uintptr_t message);
bool weft_cancel(struct weft_slot *s);
void weft_find_tag_offset(struct weft_worker *w);
bool weft_matched(struct weft_slot *s);
ucs_status_t weft_flush(struct weft_slot *s, uintptr_t ep);
ucs_status_t weft_put(struct weft_slot *s, uintptr_t ep, char *buf, size_t n, uintptr_t memh, uint64_t address, uintptr_t rkey);
ucs_status_t weft_get(struct weft_slot *s, uintptr_t ep, char *buf, size_t n, uintptr_t memh, uint64_t address, uintptr_t rkey);
ucs_status_t weft_atomic(struct weft_slot *s, uintptr_t ep, ucp_atomic_op_t op, size_t width, uint64_t operand,
			 uint64_t compare, uint64_t address, uintptr_t rkey);

struct weft_message {
	uintptr_t handle; // zero if there is none
	uint64_t tag, length;
};

struct weft_message weft_probe(uintptr_t worker, uint64_t tag, uint64_t mask, bool claim);

// memory.c
struct weft_memory {
	uintptr_t memh;
	void *bytes, *key;
	size_t key_length;
};

ucs_status_t weft_alloc(struct weft_log *log, struct weft_worker *w, size_t n, struct weft_memory *m);
ucs_status_t weft_register(struct weft_log *log, struct weft_worker *w, char *buf, size_t n, uintptr_t *memh);
void weft_deregister(struct weft_worker *w, uintptr_t memh);
ucs_status_t weft_unpack_key(struct weft_log *log, uintptr_t ep, const char *key, uintptr_t *rkey);
void weft_destroy_key(uintptr_t rkey);

#endif
