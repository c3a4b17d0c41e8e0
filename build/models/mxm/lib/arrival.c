// What each frame does when it arrives.

#include "model.h"

static void greet(struct inlet *in)
{
	LIST_FOREACH(in->conn, &in->ep->conns, link)
		if (in->conn->peer == in->frame.value)
			return;
	violation("traffic from a peer that has not been connected");
}

// Its header is in, and this says where its payload goes.
void frame_begins(struct inlet *in)
{
	const struct frame *f = &in->frame;
	switch (f->kind) {
	case EAGER:
	case OFFER:
		in->message = allocate(sizeof *in->message + f->payload);
		in->message->source = in->conn;
		in->message->frame = *f;
		in->into = in->message->data;
		break;
	case DATA:
		in->into = op_find(in->ep->ctx, f->ticket)->submitted.data.buffer.ptr;
		break;
	case PUT:
		in->into = reach(in->conn, f, f->payload);
		break;
	}
}

static void reply(mxm_conn_h conn, enum kind kind, uint64_t ticket, const void *data, size_t length)
{
	wire_post(conn, (struct frame){.kind = kind, .ticket = ticket, .payload = length}, data, NULL);
}

static void reply_word(mxm_conn_h conn, const struct frame *f)
{
	struct frame answer = {.kind = DATA, .ticket = f->ticket, .payload = f->length, .value = apply_atomic(conn, f)};
	struct packet *p = wire_post(conn, answer, NULL, NULL);
	p->data = &p->frame.value; // the host is little-endian
}

void frame_ends(struct inlet *in)
{
	const struct frame *f = &in->frame;
	mxm_conn_h conn = in->conn;
	bool needs_answer = f->ticket != 0 && f->kind != DATA && f->kind != ACK;
	REQUIRE(!needs_answer || !conn->closing, "a peer still needs a connection that is closing: a barrier is missing");

	struct op *op;
	switch ((enum kind)f->kind) {
	case HELLO:
		greet(in);
		break;
	case EAGER:
	case OFFER:
		message_arrives(in->message);
		in->message = NULL;
		break;
	case ASK: // for a send that has been cancelled, the receiver waits for ever
		if ((op = op_find(in->ep->ctx, f->ticket)) != NULL) {
			struct frame data = {.kind = DATA, .ticket = f->value, .payload = f->length};
			wire_post(conn, data, op->submitted.data.buffer.ptr, op)->completes = true;
		}
		break;
	case DATA:
	case ACK:
		if ((op = op_find(in->ep->ctx, f->ticket)) != NULL)
			op_finish(op, op->result);
		break;
	case PUT:
		if (needs_answer)
			reply(conn, ACK, f->ticket, NULL, 0);
		break;
	case GET:
		reply(conn, DATA, f->ticket, reach(conn, f, f->length), f->length);
		break;
	case ATOMIC:
		reply_word(conn, f);
		break;
	case BYE:
		REQUIRE(conn->ops == 0, "a peer disconnects while requests to it are unfinished: a barrier is missing");
		conn->peer_closing = true;
		reply(conn, BYE_ACK, 0, NULL, 0);
		break;
	case BYE_ACK:
		conn->acknowledged = true;
		break;
	}
}

// Nothing says whether MXM notices. Without faults the model never does, and
// what needs the peer hangs. With them, some connections fail their requests.
void peer_died(mxm_conn_h conn)
{
	mxm_h ctx = conn->ep->ctx;
	conn->dead = true;
	if (!conn->reports_death)
		return;
	wire_release(conn);
	for (struct packet *p; (p = TAILQ_FIRST(&conn->out)) != NULL; free(p))
		TAILQ_REMOVE(&conn->out, p, link);
	for (size_t i = 0; i < ctx->op_count; i++) {
		if (ctx->ops[i]->conn == conn) {
			ctx->ops[i]->packet = NULL;
			op_finish(ctx->ops[i], MXM_ERR_UNREACHABLE);
		}
	}
}
