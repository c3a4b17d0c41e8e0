// The life of a request, from its submission to its callback.

#include "model.h"

static mxm_h context_of(struct op *op)
{
	return op->submitted.mq->ctx;
}

static void set_state(struct op *op, mxm_req_state_t state)
{
	__atomic_store_n(&op->req->state, state, __ATOMIC_RELEASE);
}

static struct op *new_op(mxm_h ctx)
{
	struct op *op = TAILQ_FIRST(&ctx->spare);
	if (op != NULL) {
		TAILQ_REMOVE(&ctx->spare, op, link);
		return op;
	}
	size_t n = ctx->op_count++;
	if ((n & (n - 1)) == 0)
		REQUIRE((ctx->ops = reallocarray(ctx->ops, 2 * n + 1, sizeof op)) != NULL, "no memory for requests");
	op = ctx->ops[n] = allocate(sizeof *op);
	op->ticket = n;
	return op;
}

struct op *op_begin(mxm_req_base_t *req)
{
	const mxm_req_buffer_t *buffer = &req->data.buffer;
	REQUIRE(req->state == MXM_REQ_NEW, "a request is submitted in state %d, not NEW", req->state);
	REQUIRE(req->data_type == MXM_REQ_DATA_BUFFER && buffer->memh == NULL, "a request has no plain buffer");
	REQUIRE(buffer->ptr != NULL || buffer->length == 0, "a request has %zu bytes at NULL", buffer->length);
	REQUIRE(req->conn == NULL || req->conn->ep->ctx == req->mq->ctx, "a request mixes two contexts");
	REQUIRE(req->conn == NULL || !req->conn->closing, "a request on a connection that is closing");

	struct op *op = new_op(req->mq->ctx);
	*op = (struct op){.ticket = op->ticket + (1ull << 32), .req = req, .submitted = *req};
	memcpy(req->reserved, &op, sizeof op);
	req->error = MXM_ERR_FIRST; // it is valid only on completion
	set_state(op, MXM_REQ_EXPECTED);
	return op;
}

void op_bind(struct op *op, mxm_conn_h conn)
{
	op->conn = conn;
	conn->ops++;
	set_state(op, MXM_REQ_INPROGRESS);
}

// It returns NULL if the request is not the library's.
struct op *op_of(mxm_req_base_t *req)
{
	struct op *op = NULL;
	if (req->state != MXM_REQ_NEW && req->state != MXM_REQ_COMPLETED)
		memcpy(&op, req->reserved, sizeof op);
	return op;
}

// It returns NULL if the op has ended meanwhile, by cancellation or failure.
struct op *op_find(mxm_h ctx, uint64_t ticket)
{
	struct op *op = ctx->ops[(uint32_t)ticket];
	return op->ticket == ticket && op->conn != NULL ? op : NULL;
}

void op_finish(struct op *op, mxm_error_t result)
{
	mxm_h ctx = context_of(op);
	if (op->conn != NULL)
		op->conn->ops--;
	op->conn = NULL;
	op->result = result;
	set_state(op, MXM_REQ_READY);
	if (chance(ctx, 3))
		TAILQ_INSERT_HEAD(&ctx->ready, op, link);
	else
		TAILQ_INSERT_TAIL(&ctx->ready, op, link);
}

// Gives a finished request back to its owner.
void op_return(struct op *op)
{
	mxm_h ctx = context_of(op);
	mxm_req_base_t *req = op->req, *was = &op->submitted;
	REQUIRE(op_of(req) == op && req->mq == was->mq && req->conn == was->conn && req->context == was->context &&
	            memcmp(&req->data, &was->data, sizeof req->data) == 0,
	        "a request was changed while the library had it");
	req->error = op->result;
	op->req = NULL;
	TAILQ_REMOVE(&ctx->ready, op, link);
	TAILQ_INSERT_HEAD(&ctx->spare, op, link);
	call_back(req);
}

bool ops_return(mxm_h ctx)
{
	bool any = false;
	for (; !TAILQ_EMPTY(&ctx->ready) && !chance(ctx, 32); any = true)
		op_return(TAILQ_FIRST(&ctx->ready));
	return any;
}

// Ends an op that is in no queue, and returns what the cancelling call does.
mxm_error_t op_cancel(struct op *op)
{
	op_finish(op, MXM_ERR_CANCELED);
	if (!chance(context_of(op), 2))
		return MXM_ERR_NO_PROGRESS;
	op_return(op);
	return MXM_OK;
}
