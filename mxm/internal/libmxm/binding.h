// What Go calls. MXM's requests hold unions and its options have no stable
// layout, so both are filled in C.

#include <stdbool.h>
#include <stdint.h>

#include <mxm/api/mxm_api.h>

#if MXM_API < MXM_VERSION(3, 2)
#error "Weft needs MXM 3.2 or later"
#endif

enum {
	WEFT_MXM_QUEUES = 16384,
	WEFT_MXM_INLINE = 256,
	WEFT_MXM_PENDING = MXM_ERR_FIRST, // in place of a status
};

// The endpoints of a context.
enum { WEFT_MXM_MESSAGES, WEFT_MXM_ACCESSES, WEFT_MXM_ENDPOINTS };

struct weft_mxm_context {
	mxm_context_opts_t *options;
	mxm_ep_opts_t *endpoint_options;
	mxm_h mxm;
	mxm_ep_h endpoints[WEFT_MXM_ENDPOINTS]; // that for accesses may be NULL
	mxm_mq_h queues[WEFT_MXM_QUEUES];
	unsigned transports;       // of the endpoint for messages, a bit for each
	unsigned access_transport; // the one bit of the endpoint for accesses, or zero
	const char *failed;        // the function that stopped weft_mxm_open

	struct weft_mxm_slot *completed; // atomic: a stack, which any thread may push on
};

// A message as a probe or a receive has found it.
struct weft_mxm_message {
	uintptr_t handle; // if it has been claimed
	size_t length;
	uint32_t tag, source;
	int queue;
	bool found;
};

struct weft_mxm_slot {
	union {
		mxm_req_base_t base;
		mxm_send_req_t send;
		mxm_recv_req_t recv;
	} request;
	mxm_mem_key_t key; // MXM keeps its address
	uint64_t data[WEFT_MXM_INLINE / 8];

	struct weft_mxm_context *context;
	struct weft_mxm_slot *next; // among the completed
	int phase;                  // atomic: see slot.c
	int id;
	bool receiving;

	int status;
	struct weft_mxm_message message;
};

struct weft_mxm_progress {
	int first; // the id of a completed slot, or zero
	bool worked;
};

// context.c
int weft_mxm_open(struct weft_mxm_context *c);
int weft_mxm_connect(struct weft_mxm_context *c, int endpoint, char *address, uintptr_t *conn);
int weft_mxm_disconnect(uintptr_t conn);
void weft_mxm_close(struct weft_mxm_context *c);
int weft_mxm_map(struct weft_mxm_context *c, char *memory, size_t length, mxm_mem_key_t *key);

// slot.c
struct weft_mxm_progress weft_mxm_progress(struct weft_mxm_context *c);
int weft_mxm_start(struct weft_mxm_slot *s, uintptr_t claimed);
bool weft_mxm_cancel(struct weft_mxm_slot *s);
void weft_mxm_cancel_send(struct weft_mxm_slot *s);
bool weft_mxm_done(struct weft_mxm_slot *s);
uintptr_t weft_mxm_matched(struct weft_mxm_slot *s);
void weft_mxm_completed(void *slot);

// request.c
int weft_mxm_send(struct weft_mxm_slot *s, uintptr_t conn, int queue, char *buffer, size_t length,
                  uint32_t tag, uint32_t source, bool sync, bool awaited);
int weft_mxm_recv(struct weft_mxm_slot *s, uintptr_t conn, int queue, char *buffer, size_t length,
                  uint32_t tag, uint32_t mask, uintptr_t claimed);
int weft_mxm_access(struct weft_mxm_slot *s, uintptr_t conn, int opcode, char *buffer, size_t length,
                    uint64_t address);
int weft_mxm_atomic(struct weft_mxm_slot *s, uintptr_t conn, int opcode, size_t width, uint64_t address,
                    uint64_t operand, uint64_t compare);
int weft_mxm_fence(struct weft_mxm_slot *s, uintptr_t conn);
struct weft_mxm_message weft_mxm_probe(struct weft_mxm_context *c, uintptr_t conn, int queue, uint32_t tag,
                                       uint32_t mask, bool claim);
struct weft_mxm_message weft_mxm_claim_any(struct weft_mxm_context *c, int first_queue);
