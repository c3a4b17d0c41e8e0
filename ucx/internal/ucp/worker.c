//go:build ucx && linux && cgo

#include "binding.h"

#include <stdlib.h>

ucs_status_t weft_open(struct weft_log *log, int ranks, int local_ranks, struct weft_worker *w)
{
	ucs_status_t status = weft_init(log, ranks, local_ranks, w);
	if (status != UCS_OK)
		return status;
	ucp_worker_params_t params = {
		.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
		.thread_mode = UCS_THREAD_MODE_SERIALIZED, // goroutines change threads
	};
	weft_capture_log(log);
	sigset_t signals;
	weft_block_sigxfsz(&signals);
	status = weft_make_copied(&w->copied);
	if (status == UCS_OK)
		status = ucp_worker_create(w->context, &params, &w->handle);
	weft_discard_sigxfsz(&signals);
	if (status != UCS_OK)
		weft_destroy_context(log, w);
	else
		weft_find_tag_offset(w);
	weft_capture_log(NULL);
	return status;
}

void weft_destroy_worker(struct weft_log *log, struct weft_worker *w)
{
	weft_capture_log(log);
	ucp_worker_destroy(w->handle);
	weft_capture_log(NULL);
}

void weft_destroy_context(struct weft_log *log, struct weft_worker *w)
{
	weft_capture_log(log);
	if (w->copied != 0)
		ucp_dt_destroy(w->copied);
	ucp_cleanup(w->context);
	weft_capture_log(NULL);
}

// weft_complete queues a slot for weft_progress to report.
void weft_complete(struct weft_slot *s, ucs_status_t status)
{
	struct weft_worker *w = (struct weft_worker *)s->worker;
	s->status = status;
	s->next = 0;
	if (w->first == NULL)
		w->first = s;
	else
		w->last->next = s->id;
	w->last = s;
}

static __attribute__((noinline)) unsigned poll_without_log(struct weft_worker *w)
{
	struct weft_log ignored = {0};
	weft_capture_log(&ignored);
	unsigned events = ucp_worker_progress(w->handle);
	weft_capture_log(NULL);
	return events;
}

// weft_progress returns the id of the first slot to have completed, zero if
// something else happened, or WEFT_IDLE.
int32_t weft_progress(uintptr_t worker)
{
	struct weft_worker *w = (struct weft_worker *)worker;
	unsigned events;
	int polls = 0;
	do
		events = w->suppress_log ? poll_without_log(w) : ucp_worker_progress(w->handle);
	while (events == 0 && w->first == NULL && ++polls < w->polls);
	if (w->first == NULL)
		return events ? 0 : WEFT_IDLE;
	int32_t id = w->first->id;
	w->first = NULL;
	return id;
}

static bool finds_work(struct weft_worker *w)
{
	return ucp_worker_progress(w->handle) != 0 || w->first != NULL;
}

// UCX may be armed only when it has just found nothing to do. It is polled again afterwards,
// because a verbs queue signals only the completions that come once it is armed, and one may
// have come in between. If either poll finds something, the result is UCS_INPROGRESS.
ucs_status_t weft_arm(struct weft_worker *w)
{
	if (finds_work(w))
		return UCS_INPROGRESS;
	ucs_status_t status = ucp_worker_arm(w->handle);
	return status == UCS_OK && finds_work(w) ? UCS_INPROGRESS : status;
}

static void on_failure(void *arg, ucp_ep_h ep, ucs_status_t status)
{
	struct weft_slot *s = arg;
	if (s->status == UCS_INPROGRESS)
		weft_complete(s, status);
}

ucs_status_t weft_connect(struct weft_log *log, struct weft_slot *s, const char *address, bool handle_errors, uintptr_t *ep)
{
	ucp_ep_params_t params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
			      UCP_EP_PARAM_FIELD_ERR_HANDLER,
		.address = (const ucp_address_t *)address,
		.err_mode = handle_errors ? UCP_ERR_HANDLING_MODE_PEER : UCP_ERR_HANDLING_MODE_NONE,
		.err_handler = {on_failure, s},
	};
	ucp_ep_h handle = NULL;
	s->status = UCS_INPROGRESS;
	weft_capture_log(log);
	ucs_status_t status = ucp_ep_create(((struct weft_worker *)s->worker)->handle, &params, &handle);
	weft_capture_log(NULL);
	*ep = (uintptr_t)handle;
	return status;
}

void weft_disconnect(uintptr_t ep)
{
	ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
	ucs_status_ptr_t request = ucp_ep_close_nbx((ucp_ep_h)ep, &param);
	if (UCS_PTR_IS_PTR(request))
		ucp_request_free(request);
}

bool weft_send_now(uintptr_t ep, const char *buf, size_t n, uint64_t tag)
{
	static const ucp_request_param_t now = {
		.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
		.memory_type = UCS_MEMORY_TYPE_HOST,
	};
	return ucp_tag_send_nbx((ucp_ep_h)ep, buf, n, tag, &now) == NULL;
}
