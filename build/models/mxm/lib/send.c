// Sends, puts, gets and atomics, at their origin.

#include "model.h"

#include <limits.h>

static void start_message(struct op *op, mxm_send_req_t *req)
{
	mxm_req_buffer_t buffer = req->base.data.buffer;
	bool eager = buffer.length <= EAGER_LIMIT, answered = !eager || req->opcode == MXM_REQ_OP_SEND_SYNC;
	struct frame f = {
		.kind = eager ? EAGER : OFFER,
		.queue = req->base.mq->id,
		.tag = req->op.send.tag,
		.imm = req->op.send.imm_data,
		.length = buffer.length,
		.payload = eager ? buffer.length : 0,
		.ticket = answered ? op->ticket : 0,
	};
	struct packet *p = wire_post(op->conn, f, buffer.ptr, op);
	if (answered)
		return;
	// Only the flag asks the network for a prompt acknowledgement.
	if ((req->flags & MXM_REQ_SEND_FLAG_BLOCKING) || op->conn->transport <= MXM_TL_SHM)
		p->completes = true;
	else
		p->awaits_ack = op->ticket;
}

static void start_access(struct op *op, mxm_send_req_t *req)
{
	mxm_req_buffer_t buffer = req->base.data.buffer;
	struct frame f = {
		.kind = req->opcode == MXM_REQ_OP_GET ? GET : PUT,
		.length = buffer.length,
		.payload = req->opcode == MXM_REQ_OP_GET ? 0 : buffer.length,
		.address = req->op.mem.remote_vaddr,
		.key = key_of(req->op.mem.remote_mkey),
	};
	if (req->opcode == MXM_REQ_OP_PUT) {
		struct packet *p = wire_packet(f, buffer.ptr, op);
		p->completes = true;
		wire_hold(op->conn, p);
	} else {
		f.ticket = op->ticket;
		wire_post(op->conn, f, buffer.ptr, op);
	}
}

// An adapter's atomics are not atomic against those that the target's processor
// does for ud, so every origin must reach a word by the same transport.
static void require_one_transport(mxm_ep_h ep)
{
	unsigned network = ep->transports & ~(1u << MXM_TL_SELF | 1u << MXM_TL_SHM);
	REQUIRE(__builtin_popcount(network) <= 1, "an atomic on an endpoint that mixes transports");
	REQUIRE(network != 1u << MXM_TL_RC || ep->rc_qp_limit == UINT_MAX, "an atomic over rc with a limit on queue pairs");
}

static void start_atomic(struct op *op, mxm_send_req_t *req)
{
	require_one_transport(op->conn->ep);
	mxm_req_buffer_t buffer = req->base.data.buffer;
	unsigned order = req->op.atomic.order;
	REQUIRE(order <= MXM_ATOMIC_OP_ORDER_64BIT && buffer.length == 1u << order,
	        "an atomic of order %u has a buffer of %zu bytes", order, buffer.length);
	REQUIRE(req->op.atomic.remote_vaddr % buffer.length == 0 && (uintptr_t)buffer.ptr % buffer.length == 0,
	        "an atomic is not naturally aligned");
	struct frame f = {
		.kind = ATOMIC,
		.tag = req->opcode,
		.length = buffer.length,
		.ticket = op->ticket,
		.address = req->op.atomic.remote_vaddr,
		.key = key_of(req->op.atomic.remote_mkey),
		.value = req->op.atomic.value,
	};
	memcpy(&f.operand, buffer.ptr, buffer.length);
	wire_post(op->conn, f, NULL, op);
}

static void start(struct op *op, mxm_send_req_t *req)
{
	if (req->flags & MXM_REQ_SEND_FLAG_FENCE)
		wire_release(op->conn);
	switch (req->opcode) {
	case MXM_REQ_OP_SEND:
	case MXM_REQ_OP_SEND_SYNC:
		start_message(op, req);
		break;
	case MXM_REQ_OP_PUT:
	case MXM_REQ_OP_PUT_SYNC:
	case MXM_REQ_OP_GET:
		start_access(op, req);
		break;
	case MXM_REQ_OP_ATOMIC_FADD:
	case MXM_REQ_OP_ATOMIC_SWAP:
	case MXM_REQ_OP_ATOMIC_CSWAP:
		start_atomic(op, req);
		break;
	default:
		violation("opcode %d", req->opcode);
	}
}

// The buffer is read in a later call, unless the request completes in this one.
mxm_error_t mxm_req_send(mxm_send_req_t *req)
{
	mxm_conn_h conn = req->base.conn;
	REQUIRE(conn != NULL && req->base.mq != NULL, "a send has no connection or no queue");
	REQUIRE((req->flags & ~(MXM_REQ_SEND_FLAG_BLOCKING | MXM_REQ_SEND_FLAG_FENCE)) == 0, "send flags %#x", req->flags);
	mxm_h ctx = conn->ep->ctx;
	if (failing(ctx, "mxm_req_send"))
		return MXM_ERR_NO_MEMORY;

	enter(ctx);
	REQUIRE(!conn->peer_closing, "a request to a peer that has disconnected: a barrier is missing");
	struct op *op = op_begin(&req->base);
	op_bind(op, conn);
	if (failing(ctx, "link")) {
		op_finish(op, MXM_ERR_TIMED_OUT);
	} else {
		start(op, req);
		if (conn->transport == MXM_TL_SELF || chance(ctx, 2))
			wire_write(conn);
		if (req->base.state == MXM_REQ_READY)
			op_return(op);
	}
	leave(ctx);
	return MXM_OK;
}

// An envelope that has left stays with the peer.
mxm_error_t mxm_req_cancel_send(mxm_send_req_t *req)
{
	mxm_h ctx = req->base.mq->ctx;
	enter(ctx);
	REQUIRE(req->opcode <= MXM_REQ_OP_SEND_SYNC, "mxm_req_cancel_send of opcode %d", req->opcode);
	mxm_error_t status = MXM_ERR_INVALID_PARAM;
	struct op *op = op_of(&req->base);
	if (req->base.state == MXM_REQ_INPROGRESS) {
		struct packet *p = op->packet;
		if (p != NULL && p->written == 0 && p->frame.kind != DATA) {
			TAILQ_REMOVE(&op->conn->out, p, link);
			free(p);
			p = op->packet = NULL;
		}
		if (p == NULL)
			status = op_cancel(op);
	}
	leave(ctx);
	return status;
}
