// What Go calls. On the fast paths, addresses cross as integers, so that cgo has nothing to
// check. Each is of C memory, or of a buffer that the caller has pinned.

#ifndef WEFT_LIBFABRIC_BINDING_H
#define WEFT_LIBFABRIC_BINDING_H

#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	WEFT_RECEIVES = 128, // the most that are posted
	WEFT_BATCH = 32,     // the most completions in one weft_ofi_poll
};

// A weft_ofi_slot is one operation's context, and its registered buffer.
struct weft_ofi_slot {
	struct fi_context2 context; // the provider's, until the operation completes
	uintptr_t data, desc;
	int32_t id;
};

struct weft_ofi_completion {
	int32_t slot;    // its id, or -1 for an error of no operation
	int32_t error;   // an FI_E code, or zero
	uint64_t length; // of a received message
};

struct weft_ofi_endpoint {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_eq *eq; // NULL, except on efa
	struct fid_ep *ep;
	int wait_fd; // -1 if the provider has none

	size_t slot_size;
	uintptr_t to_post[WEFT_RECEIVES]; // slots that the next weft_ofi_poll posts as receives
	int to_post_count;

	struct weft_ofi_completion completions[WEFT_BATCH];
	char error_text[256]; // the provider's words on the last failed operation
};

// provider.c
int weft_ofi_getinfo(bool atomics, struct fi_info **list);
const struct fi_pci_attr *weft_ofi_pci(const struct fi_info *info);

// endpoint.c
int weft_ofi_open(struct weft_ofi_endpoint *e, size_t peers, size_t operations, const char **call);
int weft_ofi_getname(struct weft_ofi_endpoint *e, char *name, size_t *length);
int weft_ofi_insert(struct weft_ofi_endpoint *e, const char *name, fi_addr_t *address);
bool weft_ofi_has_atomic(struct weft_ofi_endpoint *e, enum fi_op op, size_t width);
int weft_ofi_close(uintptr_t fid);

// memory.c
struct weft_ofi_region {
	uintptr_t fid, desc;
	uint64_t key;
};

int weft_ofi_register(struct weft_ofi_endpoint *e, uintptr_t buf, size_t n, uint64_t access, struct weft_ofi_region *r);

// monitor.c
int weft_ofi_import_monitor(void);
void weft_ofi_allow_caching(uintptr_t buf, size_t n);

// operation.c
int weft_ofi_inject(uintptr_t endpoint, fi_addr_t to, uintptr_t buf, size_t n);
int weft_ofi_send(uintptr_t endpoint, uintptr_t slot, fi_addr_t to, size_t n, bool confirm);
int weft_ofi_copy(uintptr_t endpoint, uintptr_t slot, bool write, uintptr_t buf, size_t n, uintptr_t desc, fi_addr_t peer,
	      uint64_t address, uint64_t key);
int weft_ofi_atomic(uintptr_t endpoint, uintptr_t slot, enum fi_op op, size_t width, fi_addr_t peer, uint64_t address,
		uint64_t key);
void weft_ofi_cancel(uintptr_t endpoint, uintptr_t slot);
int weft_ofi_poll(uintptr_t endpoint);
int weft_ofi_trywait(uintptr_t endpoint);

// Where an atomic keeps its words, in its slot's buffer.
enum { WEFT_RESULT = 0, WEFT_OPERAND = 8, WEFT_COMPARE = 16 };

static inline enum fi_datatype weft_ofi_datatype(size_t width)
{
	return width == 4 ? FI_UINT32 : FI_UINT64;
}

#endif
