// Endpoints and connections, and the order in which they must end.

#include "model.h"

#include <poll.h>

#define ADDRESS_MAGIC 0x6c65646f6d6d786dull

// Padding follows it, so that lengths differ, and the last byte is a mark.
struct address {
	uint64_t magic, id;
	unsigned transports;
};

static size_t address_length(uint64_t id)
{
	return sizeof(struct address) + 1 + id % 480;
}

mxm_error_t mxm_ep_create(mxm_h ctx, mxm_ep_opts_t *options, mxm_ep_h *made)
{
	if (failing(ctx, "mxm_ep_create"))
		return MXM_ERR_NO_DEVICE;
	enter(ctx);
	mxm_ep_h ep = *made = allocate(sizeof *ep);
	*ep = (struct mxm_proto_ep){.ctx = ctx, .id = unique(), .transports = options->tl_bitmap};
	ep->rc_qp_limit = options->rc.cib.qp_limit;
	wire_listen(ep);
	ctx->endpoints++;
	leave(ctx);
	return MXM_OK;
}

mxm_error_t mxm_ep_get_address(mxm_ep_h ep, void *address, size_t *length)
{
	size_t room = *length;
	if (room < (*length = address_length(ep->id)))
		return MXM_ERR_BUFFER_TOO_SMALL;
	memset(address, 0xa5, *length);
	memcpy(address, &(struct address){ADDRESS_MAGIC, ep->id, ep->transports}, sizeof(struct address));
	return MXM_OK;
}

mxm_error_t mxm_ep_connect(mxm_ep_h ep, void *address, mxm_conn_h *made)
{
	struct address a;
	memcpy(&a, address, sizeof a);
	REQUIRE(a.magic == ADDRESS_MAGIC && ((unsigned char *)address)[address_length(a.id) - 1] == 0xa5,
	        "mxm_ep_connect with something other than a whole address");
	unsigned shared = ep->transports & a.transports & ~(a.id == ep->id ? 0 : 1u << MXM_TL_SELF);
	if (shared == 0)
		return MXM_ERR_UNREACHABLE;

	enter(ep->ctx);
	mxm_conn_h conn;
	LIST_FOREACH(conn, &ep->conns, link) {
		REQUIRE(conn->peer != a.id, "a second connection to one endpoint");
		REQUIRE(conn->fd < 0 && !conn->busy, "a peer is added after traffic has begun");
	}
	conn = *made = allocate(sizeof *conn);
	*conn = (struct mxm_proto_conn){.ep = ep, .peer = a.id, .transport = __builtin_ctz(shared), .fd = -1};
	conn->reports_death = chance(ep->ctx, 2);
	TAILQ_INIT(&conn->out);
	TAILQ_INIT(&conn->lazy);
	TAILQ_INIT(&conn->unacknowledged);
	LIST_INSERT_HEAD(&ep->conns, conn, link);
	leave(ep->ctx);
	return MXM_OK;
}

static void begin_closing(mxm_conn_h conn)
{
	REQUIRE(conn->ops == 0, "a connection is closed with %d requests unfinished", conn->ops);
	if (!conn->closing)
		wire_post(conn, (struct frame){.kind = BYE}, NULL, NULL);
	conn->closing = true;
}

mxm_error_t mxm_ep_powerdown(mxm_ep_h ep)
{
	enter(ep->ctx);
	mxm_conn_h conn;
	LIST_FOREACH(conn, &ep->conns, link)
		begin_closing(conn);
	leave(ep->ctx);
	return MXM_OK;
}

// If the peer has died, this never returns.
mxm_error_t mxm_ep_disconnect(mxm_conn_h conn)
{
	mxm_h ctx = conn->ep->ctx;
	enter(ctx);
	REQUIRE(!conn->disconnected, "a connection is disconnected twice");
	begin_closing(conn);
	for (wire_pump(ctx); !conn->acknowledged; wire_pump(ctx)) {
		int timeout = conn->dead ? -1 : 1;
		ctx->polled = true;
		leave(ctx);
		poll(&(struct pollfd){ctx->epoll, POLLIN, 0}, 1, timeout);
		enter(ctx);
	}
	conn->disconnected = true;
	leave(ctx);
	return MXM_OK;
}

void mxm_ep_destroy(mxm_ep_h ep)
{
	mxm_h ctx = ep->ctx;
	enter(ctx);
	mxm_conn_h conn;
	LIST_FOREACH(conn, &ep->conns, link) {
		REQUIRE(conn->disconnected, "leak: a connection at mxm_ep_destroy");
		REQUIRE(conn->peer_closing && TAILQ_EMPTY(&conn->out),
		        "mxm_ep_destroy while a peer has yet to disconnect: a barrier is missing");
	}
	wire_close(ep);
	while ((conn = LIST_FIRST(&ep->conns)) != NULL) {
		LIST_REMOVE(conn, link);
		free(conn);
	}
	ctx->endpoints--;
	free(ep);
	leave(ctx);
}
