//go:build mxm && linux && cgo

// How a completion gets from MXM's callback, on whatever thread, to Go.

#include "binding.h"

enum {
	IN_CALL, // Go is inside a call for this slot, and takes the result from there
	PENDING, // the callback is to push it on the context's stack
	DONE,
};

static bool advance(struct weft_mxm_slot *s, int from, int to)
{
	return __atomic_compare_exchange_n(&s->phase, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void push(struct weft_mxm_slot *s)
{
	struct weft_mxm_slot **top = &s->context->completed;
	s->next = __atomic_load_n(top, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(top, &s->next, s, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
	}
}

// The callback. It may not call MXM, and does not.
void weft_mxm_completed(void *slot)
{
	struct weft_mxm_slot *s = slot;
	s->status = s->request.base.error; // the only place where truncation shows
	if (s->receiving) {
		const mxm_recv_completion_t *got = &s->request.recv.completion;
		s->message.length = got->sender_len;
		s->message.tag = got->sender_tag;
		s->message.source = got->sender_imm;
	}
	if (__atomic_exchange_n(&s->phase, DONE, __ATOMIC_ACQ_REL) == PENDING)
		push(s);
}

bool weft_mxm_done(struct weft_mxm_slot *s)
{
	return __atomic_load_n(&s->phase, __ATOMIC_ACQUIRE) == DONE;
}

// Submits a request that has been filled in, which may complete inside the call.
int weft_mxm_start(struct weft_mxm_slot *s, uintptr_t claimed)
{
	mxm_error_t status;
	__atomic_store_n(&s->phase, IN_CALL, __ATOMIC_RELEASE);
	if (!s->receiving)
		status = mxm_req_send(&s->request.send);
	else if (claimed != 0)
		status = mxm_message_recv(&s->request.recv, (mxm_message_h)claimed);
	else
		status = mxm_req_recv(&s->request.recv);
	if (status != MXM_OK)
		return status;
	return advance(s, IN_CALL, PENDING) ? WEFT_MXM_PENDING : s->status;
}

// Returns the completed slots, oldest first.
struct weft_mxm_progress weft_mxm_progress(struct weft_mxm_context *c)
{
	bool worked = mxm_progress(c->mxm) == MXM_OK;
	if (__atomic_load_n(&c->completed, __ATOMIC_RELAXED) == NULL)
		return (struct weft_mxm_progress){0, worked};

	struct weft_mxm_slot *first = NULL, *s = __atomic_exchange_n(&c->completed, NULL, __ATOMIC_ACQUIRE);
	while (s != NULL) {
		struct weft_mxm_slot *older = s->next;
		s->next = first;
		first = s;
		s = older;
	}
	return (struct weft_mxm_progress){first->id, true};
}

static mxm_req_state_t state_of(struct weft_mxm_slot *s)
{
	return __atomic_load_n(&s->request.base.state, __ATOMIC_ACQUIRE);
}

// Cancelling races with matching, so only the completed request tells which won.
// MXM completes a request that it has agreed to cancel whatever the peer does,
// which bounds the loop.
bool weft_mxm_cancel(struct weft_mxm_slot *s)
{
	if (state_of(s) != MXM_REQ_EXPECTED || !advance(s, PENDING, IN_CALL))
		return false;
	mxm_error_t status = mxm_req_cancel_recv(&s->request.recv);
	if (status == MXM_OK || status == MXM_ERR_NO_PROGRESS) {
		while (!weft_mxm_done(s))
			mxm_progress(s->context->mxm);
		if (s->status == MXM_ERR_CANCELED)
			return true;
	}
	if (!advance(s, IN_CALL, PENDING))
		push(s);
	return false;
}

// Whatever MXM answers, the slot is pending until it is reported.
void weft_mxm_cancel_send(struct weft_mxm_slot *s)
{
	if (!weft_mxm_done(s))
		mxm_req_cancel_send(&s->request.send);
}

// MXM promises the source only on completion, so this may be zero until then.
uintptr_t weft_mxm_matched(struct weft_mxm_slot *s)
{
	if (state_of(s) == MXM_REQ_EXPECTED)
		return 0;
	return (uintptr_t)__atomic_load_n(&s->request.recv.completion.source, __ATOMIC_RELAXED);
}
