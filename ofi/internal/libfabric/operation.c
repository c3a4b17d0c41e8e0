//go:build ofi && linux && cgo

#include "binding.h"

#include <stdio.h>
#include <stdlib.h>

static struct fid_ep *ep_of(uintptr_t endpoint)
{
	return ((struct weft_ofi_endpoint *)endpoint)->ep;
}

int weft_ofi_inject(uintptr_t endpoint, fi_addr_t to, uintptr_t buf, size_t n)
{
	return fi_inject(ep_of(endpoint), (void *)buf, n, to);
}

int weft_ofi_send(uintptr_t endpoint, uintptr_t slot, fi_addr_t to, size_t n, bool confirm)
{
	struct weft_ofi_slot *s = (struct weft_ofi_slot *)slot;
	void *desc = (void *)s->desc;
	if (!confirm)
		return fi_send(ep_of(endpoint), (void *)s->data, n, desc, to, s);
	struct iovec local = {(void *)s->data, n};
	struct fi_msg msg = {.msg_iov = &local, .desc = &desc, .iov_count = 1, .addr = to, .context = s};
	return fi_sendmsg(ep_of(endpoint), &msg, FI_COMPLETION | FI_TRANSMIT_COMPLETE);
}

int weft_ofi_copy(uintptr_t endpoint, uintptr_t slot, bool write, uintptr_t buf, size_t n, uintptr_t desc, fi_addr_t peer,
	      uint64_t address, uint64_t key)
{
	void *local_desc = (void *)desc;
	struct iovec local = {(void *)buf, n};
	struct fi_rma_iov remote = {.addr = address, .len = n, .key = key};
	struct fi_msg_rma msg = {
		.msg_iov = &local, .desc = &local_desc, .iov_count = 1,
		.addr = peer, .rma_iov = &remote, .rma_iov_count = 1, .context = (void *)slot,
	};
	if (write)
		return fi_writemsg(ep_of(endpoint), &msg, FI_COMPLETION | FI_DELIVERY_COMPLETE);
	return fi_readmsg(ep_of(endpoint), &msg, FI_COMPLETION);
}

// The calls without flags will not do. opx would give no completion, and cxi would give one before
// the update is visible to the target's cores.
int weft_ofi_atomic(uintptr_t endpoint, uintptr_t slot, enum fi_op op, size_t width, fi_addr_t peer, uint64_t address,
		uint64_t key)
{
	const uint64_t flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
	struct weft_ofi_slot *s = (struct weft_ofi_slot *)slot;
	char *words = (char *)s->data;
	void **desc = (void **)&s->desc; // not on the stack, since efa may read it after the call
	struct fi_ioc operand = {words + WEFT_OPERAND, 1}, compare = {words + WEFT_COMPARE, 1}, result = {words + WEFT_RESULT, 1};
	struct fi_rma_ioc remote = {.addr = address, .count = 1, .key = key};
	struct fi_msg_atomic msg = {
		.msg_iov = &operand, .desc = desc, .iov_count = 1,
		.addr = peer, .rma_iov = &remote, .rma_iov_count = 1,
		.datatype = weft_ofi_datatype(width), .op = op, .context = s,
	};
	if (op == FI_CSWAP)
		return fi_compare_atomicmsg(ep_of(endpoint), &msg, &compare, desc, 1, &result, desc, 1, flags);
	return fi_fetch_atomicmsg(ep_of(endpoint), &msg, &result, desc, 1, flags);
}

// The result of fi_cancel does not say whether the operation has ended. Its completion does.
void weft_ofi_cancel(uintptr_t endpoint, uintptr_t slot)
{
	fi_cancel(&ep_of(endpoint)->fid, (void *)slot);
}

// post_receives leaves what the provider has no room for to a later call.
static int post_receives(struct weft_ofi_endpoint *e)
{
	while (e->to_post_count > 0) {
		struct weft_ofi_slot *s = (struct weft_ofi_slot *)e->to_post[e->to_post_count - 1];
		int status = fi_recv(e->ep, (void *)s->data, e->slot_size, (void *)s->desc, FI_ADDR_UNSPEC, s);
		if (status != 0)
			return status == -FI_EAGAIN ? 0 : status;
		e->to_post_count--;
	}
	return 0;
}

static int32_t id_of(void *context)
{
	return context == NULL ? -1 : ((struct weft_ofi_slot *)context)->id;
}

// code_of returns an error entry's FI_E code. Providers differ in the sign, and some leave it at zero.
static int code_of(int err)
{
	return err == 0 ? FI_EOTHER : abs(err);
}

static int read_error(struct weft_ofi_endpoint *e)
{
	struct fi_cq_err_entry entry = {0};
	int count = fi_cq_readerr(e->cq, &entry, 0);
	if (count <= 0)
		return count == -FI_EAGAIN ? 0 : count;
	char scratch[sizeof e->error_text] = "";
	const char *text = NULL;
	if (entry.prov_errno != 0)
		text = fi_cq_strerror(e->cq, entry.prov_errno, entry.err_data, scratch, sizeof scratch);
	snprintf(e->error_text, sizeof e->error_text, "%s", text == NULL ? "" : text);
	e->completions[0] = (struct weft_ofi_completion){.slot = id_of(entry.op_context), .error = code_of(entry.err)};
	return 1;
}

// read_event takes an error from efa's event queue, and returns what weft_ofi_poll does. For lack of
// memory efa drops packets of any peer, so that is an error of the endpoint itself.
static int read_event(struct weft_ofi_endpoint *e)
{
	struct fi_eq_err_entry entry = {0};
	int size = fi_eq_readerr(e->eq, &entry, 0);
	if (size <= 0)
		return size == -FI_EAGAIN ? 0 : size;
	int error = code_of(entry.err);
	if (error == FI_ENOBUFS || error == FI_ENOMEM)
		return -error;
	snprintf(e->error_text, sizeof e->error_text, "its own code is %d", entry.prov_errno);
	e->completions[0] = (struct weft_ofi_completion){.slot = -1, .error = error};
	return 1;
}

// weft_ofi_poll returns how many completions it has put in the endpoint's array, or an error of the
// endpoint itself. A failed operation comes alone.
int weft_ofi_poll(uintptr_t endpoint)
{
	struct weft_ofi_endpoint *e = (struct weft_ofi_endpoint *)endpoint;
	int status = post_receives(e);
	if (status != 0)
		return status;
	struct fi_cq_msg_entry entries[WEFT_BATCH];
	int count = fi_cq_read(e->cq, entries, WEFT_BATCH);
	if (count == -FI_EAVAIL)
		return read_error(e);
	if (count == -FI_EAGAIN)
		return e->eq == NULL ? 0 : read_event(e);
	for (int i = 0; i < count; i++)
		e->completions[i] = (struct weft_ofi_completion){.slot = id_of(entries[i].op_context), .length = entries[i].len};
	return count;
}

int weft_ofi_trywait(uintptr_t endpoint)
{
	struct weft_ofi_endpoint *e = (struct weft_ofi_endpoint *)endpoint;
	struct fid *cq = &e->cq->fid;
	int status = post_receives(e);
	return status != 0 ? status : fi_trywait(e->fabric, &cq, 1);
}
