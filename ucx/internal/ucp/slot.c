//go:build ucx && linux && cgo

// UCX may call an operation's callback from within the call that starts or
// cancels it. The slot has no request then, which tells the callback to leave
// the outcome for that call to return, and not to queue it.

#include "binding.h"

#include <string.h>

static void on_done(void *request, ucs_status_t status, void *arg)
{
	struct weft_slot *s = arg;
	if (s->request == 0) {
		s->status = status;
		return;
	}
	s->request = 0;
	ucp_request_free(request);
	weft_complete(s, status);
}

static void on_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
	struct weft_slot *s = arg;
	s->tag = info->sender_tag;
	s->length = info->length;
	on_done(request, status, s);
}

// UCX reads only the fields that the mask names, so the others are not cleared.
// Naming the memory type spares it from asking a GPU's driver.
static void prepare(struct weft_slot *s, ucp_request_param_t *param)
{
	s->status = UCS_INPROGRESS;
	param->op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
	param->cb.send = on_done;
	param->user_data = s;
	param->memory_type = UCS_MEMORY_TYPE_HOST;
}

static void describe_buffer(const struct weft_slot *s, ucp_request_param_t *param, uintptr_t memh)
{
	if (memh == WEFT_COPIED) {
		param->op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
		param->datatype = ((struct weft_worker *)s->worker)->copied;
	} else if (memh != WEFT_UNREGISTERED) {
		param->op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
		param->memh = (ucp_mem_h)memh;
	}
}

// Only the callback learns the tag and length of a truncated message, so it
// must be called even for one that is there already.
static void prepare_recv(struct weft_slot *s, ucp_request_param_t *param)
{
	prepare(s, param);
	param->op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
	param->cb.recv = on_received;
}

static ucs_status_t started(struct weft_slot *s, ucs_status_ptr_t request)
{
	if (!UCS_PTR_IS_PTR(request))
		s->status = UCS_PTR_STATUS(request);
	else if (s->status == UCS_INPROGRESS)
		s->request = (uintptr_t)request;
	else
		ucp_request_free(request);
	return s->status;
}

static ucp_worker_h worker_of(const struct weft_slot *s)
{
	return ((struct weft_worker *)s->worker)->handle;
}

ucs_status_t weft_send(struct weft_slot *s, uintptr_t ep, char *buf, size_t n, uintptr_t memh, uint64_t tag, bool sync)
{
	ucp_request_param_t param;
	prepare(s, &param);
	describe_buffer(s, &param, memh);
	return started(s, (sync ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx)((ucp_ep_h)ep, buf, n, tag, &param));
}

ucs_status_t weft_recv(struct weft_slot *s, char *buf, size_t n, uintptr_t memh, uint64_t tag, uint64_t mask)
{
	ucp_request_param_t param;
	prepare_recv(s, &param);
	describe_buffer(s, &param, memh);
	return started(s, ucp_tag_recv_nbx(worker_of(s), buf, n, tag, mask, &param));
}

ucs_status_t weft_recv_claimed(struct weft_slot *s, char *buf, size_t n, uintptr_t memh, uintptr_t message)
{
	ucp_request_param_t param;
	prepare_recv(s, &param);
	describe_buffer(s, &param, memh);
	return started(s, ucp_tag_msg_recv_nbx(worker_of(s), buf, n, (ucp_tag_message_h)message, &param));
}

// An unmatched receive is cancelled within the call. One that was handed to the
// adapter is not, which is why tag offload is off.
bool weft_cancel(struct weft_slot *s)
{
	void *request = (void *)s->request;
	if (request == NULL)
		return false;
	s->request = 0;
	ucp_request_cancel(worker_of(s), request);
	return started(s, request) != UCS_INPROGRESS;
}

static void note_tag_offset(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
	*(intptr_t *)arg = (intptr_t)&info->sender_tag - (intptr_t)request;
}

// UCX reports the tag that a receive has matched only when the receive completes, which it
// never does if the sender dies between two pieces. But the callback is given a pointer into
// the request, so one cancelled receive shows where the tag lies in every request.
void weft_find_tag_offset(struct weft_worker *w)
{
	intptr_t offset = 0;
	ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
		.cb.recv = note_tag_offset,
		.user_data = &offset,
	};
	void *request = ucp_tag_recv_nbx(w->handle, NULL, 0, 0, UINT64_MAX, &param);
	if (UCS_PTR_IS_PTR(request)) {
		ucp_request_cancel(w->handle, request);
		ucp_request_free(request);
	}
	ucp_context_attr_t attr = {.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE}; // of UCX's part, before the handle
	if (ucp_context_query(w->context, &attr) == UCS_OK && offset < 0 && (size_t)-offset <= attr.request_size)
		w->tag_offset = offset;
}

// weft_matched sets the tag of a pending receive that could not be cancelled.
bool weft_matched(struct weft_slot *s)
{
	int offset = ((struct weft_worker *)s->worker)->tag_offset;
	if (s->request == 0 || offset == 0)
		return false;
	memcpy(&s->tag, (char *)s->request + offset, sizeof s->tag);
	return true;
}

struct weft_message weft_probe(uintptr_t worker, uint64_t tag, uint64_t mask, bool claim)
{
	ucp_tag_recv_info_t info = {0};
	ucp_tag_message_h message = ucp_tag_probe_nb(((struct weft_worker *)worker)->handle, tag, mask, claim, &info);
	return (struct weft_message){(uintptr_t)message, info.sender_tag, info.length};
}

ucs_status_t weft_flush(struct weft_slot *s, uintptr_t ep)
{
	ucp_request_param_t param;
	prepare(s, &param);
	return started(s, ucp_ep_flush_nbx((ucp_ep_h)ep, &param));
}

ucs_status_t weft_put(struct weft_slot *s, uintptr_t ep, char *buf, size_t n, uintptr_t memh, uint64_t address, uintptr_t rkey)
{
	ucp_request_param_t param;
	prepare(s, &param);
	describe_buffer(s, &param, memh);
	return started(s, ucp_put_nbx((ucp_ep_h)ep, buf, n, address, (ucp_rkey_h)rkey, &param));
}

ucs_status_t weft_get(struct weft_slot *s, uintptr_t ep, char *buf, size_t n, uintptr_t memh, uint64_t address, uintptr_t rkey)
{
	ucp_request_param_t param;
	prepare(s, &param);
	describe_buffer(s, &param, memh);
	return started(s, ucp_get_nbx((ucp_ep_h)ep, buf, n, address, (ucp_rkey_h)rkey, &param));
}

static void store_word(char *to, uint64_t value, size_t width)
{
	uint32_t half = value;
	memcpy(to, width == sizeof half ? (void *)&half : (void *)&value, width);
}

// The old value goes to the start of the slot's data. A compare-and-swap takes
// the new value from there, and the one to compare as its operand.
ucs_status_t weft_atomic(struct weft_slot *s, uintptr_t ep, ucp_atomic_op_t op, size_t width, uint64_t operand,
			 uint64_t compare, uint64_t address, uintptr_t rkey)
{
	char *reply = s->data, *argument = s->data + sizeof operand;
	store_word(reply, operand, width);
	store_word(argument, op == UCP_ATOMIC_OP_CSWAP ? compare : operand, width);
	ucp_request_param_t param;
	prepare(s, &param);
	param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
	param.datatype = ucp_dt_make_contig(width);
	param.reply_buffer = reply;
	return started(s, ucp_atomic_op_nbx((ucp_ep_h)ep, op, argument, 1, address, (ucp_rkey_h)rkey, &param));
}
