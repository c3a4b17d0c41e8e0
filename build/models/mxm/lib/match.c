// Queues, and all that receives from them.

#include "model.h"

mxm_error_t mxm_mq_create(mxm_h ctx, mxm_ctxid_t id, mxm_mq_h *made)
{
	enter(ctx);
	REQUIRE(ctx->queues[id] == NULL, "a second queue with id %d", id);
	mxm_mq_h mq = *made = ctx->queues[id] = allocate(sizeof *mq);
	mq->ctx = ctx;
	mq->id = id;
	TAILQ_INIT(&mq->expected);
	TAILQ_INIT(&mq->unexpected);
	TAILQ_INIT(&mq->claimed);
	ctx->queue_count++;
	leave(ctx);
	return MXM_OK;
}

void mxm_mq_destroy(mxm_mq_h mq)
{
	mxm_h ctx = mq->ctx;
	enter(ctx);
	REQUIRE(TAILQ_EMPTY(&mq->expected), "leak: a posted receive at mxm_mq_destroy");
	REQUIRE(TAILQ_EMPTY(&mq->claimed), "leak: a claimed message at mxm_mq_destroy");
	for (mxm_message_h m; (m = TAILQ_FIRST(&mq->unexpected)) != NULL; free(m))
		TAILQ_REMOVE(&mq->unexpected, m, link);
	ctx->queues[mq->id] = NULL;
	ctx->queue_count--;
	free(mq);
	leave(ctx);
}

static bool selects(const mxm_recv_req_t *req, mxm_message_h m)
{
	return (req->base.conn == NULL || req->base.conn == m->source) && ((req->tag ^ m->frame.tag) & req->tag_mask) == 0;
}

static mxm_message_h find(const mxm_recv_req_t *req)
{
	mxm_message_h m;
	TAILQ_FOREACH(m, &req->base.mq->unexpected, link)
		if (selects(req, m))
			break;
	return m;
}

static void describe(mxm_recv_req_t *req, mxm_message_h m, size_t stored)
{
	req->completion = (mxm_recv_completion_t){m->source, m->frame.tag, m->frame.imm, m->frame.length, stored};
}

// It frees the message.
static void match(struct op *op, mxm_message_h m)
{
	const struct frame *f = &m->frame;
	mxm_req_buffer_t buffer = op->submitted.data.buffer;
	size_t stored = f->length < buffer.length ? f->length : buffer.length;
	REQUIRE(f->ticket == 0 || !m->source->closing, "a receive needs a connection that is closing");
	describe((mxm_recv_req_t *)op->req, m, stored);
	op->result = stored < f->length ? MXM_ERR_MESSAGE_TRUNCATED : MXM_OK;
	op_bind(op, m->source);
	if (f->kind == OFFER) {
		struct frame ask = {.kind = ASK, .ticket = f->ticket, .length = stored, .value = op->ticket};
		wire_post(m->source, ask, NULL, NULL);
	} else {
		if (stored > 0)
			memcpy(buffer.ptr, m->data, stored);
		if (f->ticket != 0)
			wire_post(m->source, (struct frame){.kind = ACK, .ticket = f->ticket}, NULL, NULL);
		op_finish(op, op->result);
	}
	free(m);
}

void message_arrives(mxm_message_h m)
{
	mxm_mq_h mq = m->source->ep->ctx->queues[m->frame.queue];
	REQUIRE(mq != NULL, "a message for queue %u, which does not exist", m->frame.queue);
	struct op *op;
	TAILQ_FOREACH(op, &mq->expected, link) {
		if (selects((mxm_recv_req_t *)op->req, m)) {
			TAILQ_REMOVE(&mq->expected, op, link);
			match(op, m);
			return;
		}
	}
	TAILQ_INSERT_TAIL(&mq->unexpected, m, link);
}

static mxm_h enter_for(mxm_recv_req_t *req)
{
	REQUIRE(req->base.mq != NULL, "a receive or probe has no queue");
	enter(req->base.mq->ctx);
	return req->base.mq->ctx;
}

static void match_in_call(mxm_h ctx, struct op *op, mxm_message_h m)
{
	match(op, m);
	if (op->req->state == MXM_REQ_READY && !chance(ctx, 2))
		op_return(op);
}

mxm_error_t mxm_req_recv(mxm_recv_req_t *req)
{
	mxm_h ctx = enter_for(req);
	struct op *op = op_begin(&req->base);
	mxm_message_h m = find(req);
	if (m != NULL) {
		TAILQ_REMOVE(&req->base.mq->unexpected, m, link);
		match_in_call(ctx, op, m);
	} else {
		TAILQ_INSERT_TAIL(&req->base.mq->expected, op, link);
	}
	leave(ctx);
	return MXM_OK;
}

// A probe makes no progress.
mxm_error_t mxm_req_mprobe(mxm_recv_req_t *req, mxm_message_h *claimed)
{
	mxm_h ctx = enter_for(req);
	REQUIRE(req->base.state == MXM_REQ_NEW, "a probe in state %d, not NEW", req->base.state);
	mxm_message_h m = find(req);
	req->base.error = MXM_ERR_FIRST;
	if (m != NULL)
		describe(req, m, 0);
	if (m != NULL && claimed != NULL) {
		TAILQ_REMOVE(&req->base.mq->unexpected, m, link);
		TAILQ_INSERT_TAIL(&req->base.mq->claimed, m, link);
		*claimed = m;
	}
	leave(ctx);
	return m != NULL ? MXM_OK : MXM_ERR_NO_MESSAGE;
}

mxm_error_t mxm_req_probe(mxm_recv_req_t *req)
{
	return mxm_req_mprobe(req, NULL);
}

mxm_error_t mxm_message_recv(mxm_recv_req_t *req, mxm_message_h claimed)
{
	mxm_h ctx = enter_for(req);
	mxm_message_h m = TAILQ_FIRST(&req->base.mq->claimed);
	while (m != NULL && m != claimed)
		m = TAILQ_NEXT(m, link);
	REQUIRE(m != NULL, "mxm_message_recv of a message that is not claimed on this queue");
	TAILQ_REMOVE(&req->base.mq->claimed, m, link);
	match_in_call(ctx, op_begin(&req->base), m);
	leave(ctx);
	return MXM_OK;
}

// A message that is on its way gets the chance to win the race. The call then
// says that cancelling has begun, and the request completes without an error.
mxm_error_t mxm_req_cancel_recv(mxm_recv_req_t *req)
{
	mxm_h ctx = enter_for(req);
	mxm_error_t status = MXM_ERR_INVALID_PARAM;
	if (req->base.state == MXM_REQ_EXPECTED) {
		struct op *op = op_of(&req->base);
		wire_pump(ctx);
		if (req->base.state == MXM_REQ_EXPECTED) {
			TAILQ_REMOVE(&req->base.mq->expected, op, link);
			status = op_cancel(op);
		} else if (req->base.state == MXM_REQ_READY) {
			status = MXM_ERR_NO_PROGRESS;
		}
	}
	leave(ctx);
	return status;
}
