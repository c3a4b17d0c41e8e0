// Frames over sockets, one for each direction of a connection. Faults withhold
// credit from a writer, cut its writes short, and let a reader fall behind.

#include "model.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	BATCH = 64,      // frames or sockets in one turn
	LAZY_US = 50000, // how long a plain put waits for a fence
	ACK_US = 1000,   // how long an acknowledgement is delayed
	STALL_US = 300,
};

static int new_socket(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	REQUIRE(fd >= 0, "socket: %m");
	return fd;
}

// The name is abstract, and leaves no file.
static struct sockaddr_un name_of(uint64_t id)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "mxm-model-%" PRIx64, id);
	return name;
}

static void add_inlet(mxm_ep_h ep, int fd, bool listening)
{
	struct inlet *in = allocate(sizeof *in);
	*in = (struct inlet){.fd = fd, .listening = listening, .ep = ep};
	LIST_INSERT_HEAD(&ep->inlets, in, link);
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = in};
	REQUIRE(epoll_ctl(ep->ctx->epoll, EPOLL_CTL_ADD, fd, &event) == 0, "epoll_ctl: %m");
}

static void drop_inlet(struct inlet *in)
{
	// Closing is not enough while a child, between fork and exec, has a copy.
	epoll_ctl(in->ep->ctx->epoll, EPOLL_CTL_DEL, in->fd, NULL);
	close(in->fd);
	LIST_REMOVE(in, link);
	free(in->message);
	free(in);
}

void wire_listen(mxm_ep_h ep)
{
	int fd = new_socket();
	struct sockaddr_un name = name_of(ep->id);
	REQUIRE(bind(fd, (struct sockaddr *)&name, sizeof name) == 0 && listen(fd, SOMAXCONN) == 0, "listen: %m");
	add_inlet(ep, fd, true);
}

// Completes the sends that have left, but for those cancelled or failed meanwhile.
static void acknowledge(mxm_conn_h conn)
{
	for (struct packet *p; (p = TAILQ_FIRST(&conn->unacknowledged)) != NULL; free(p)) {
		TAILQ_REMOVE(&conn->unacknowledged, p, link);
		struct op *op = op_find(conn->ep->ctx, p->awaits_ack);
		if (op != NULL)
			op_finish(op, MXM_OK);
	}
}

static void delay_ack(mxm_conn_h conn, struct packet *p)
{
	if (TAILQ_EMPTY(&conn->unacknowledged))
		conn->ack_at = failing(conn->ep->ctx, "ack") ? UINT64_MAX : microseconds() + ACK_US;
	TAILQ_INSERT_TAIL(&conn->unacknowledged, p, link);
}

void wire_close(mxm_ep_h ep)
{
	while (!LIST_EMPTY(&ep->inlets))
		drop_inlet(LIST_FIRST(&ep->inlets));
	mxm_conn_h conn;
	LIST_FOREACH(conn, &ep->conns, link) {
		if (conn->busy)
			LIST_REMOVE(conn, busy_link);
		acknowledge(conn); // no op is left, so this only frees the packets
		close(conn->fd);
	}
}

static void mark_busy(mxm_conn_h conn)
{
	if (!conn->busy)
		LIST_INSERT_HEAD(&conn->ep->ctx->busy, conn, busy_link);
	conn->busy = true;
	rouse_thread(conn->ep->ctx);
}

struct packet *wire_packet(struct frame frame, const void *data, struct op *op)
{
	struct packet *p = allocate(sizeof *p);
	*p = (struct packet){.frame = frame, .data = data, .op = op};
	if (op != NULL)
		op->packet = p;
	return p;
}

struct packet *wire_post(mxm_conn_h conn, struct frame frame, const void *data, struct op *op)
{
	struct packet *p = wire_packet(frame, data, op);
	TAILQ_INSERT_TAIL(&conn->out, p, link);
	mark_busy(conn);
	return p;
}

// A held packet lets later ones pass, until it is released or its time is up.
void wire_hold(mxm_conn_h conn, struct packet *p)
{
	if (TAILQ_EMPTY(&conn->lazy))
		conn->lazy_until = microseconds() + LAZY_US;
	TAILQ_INSERT_TAIL(&conn->lazy, p, link);
	mark_busy(conn);
}

void wire_release(mxm_conn_h conn)
{
	TAILQ_CONCAT(&conn->out, &conn->lazy, link);
}

static bool dial(mxm_conn_h conn)
{
	int fd = new_socket();
	struct sockaddr_un name = name_of(conn->peer);
	if (connect(fd, (struct sockaddr *)&name, sizeof name) != 0) {
		conn->dead = errno != EAGAIN;
		close(fd);
		return false;
	}
	struct packet *hello = wire_packet((struct frame){.kind = HELLO, .value = conn->ep->id}, NULL, NULL);
	TAILQ_INSERT_HEAD(&conn->out, hello, link);
	conn->fd = fd;
	return true;
}

// It reports whether the socket took anything.
static bool write_some(mxm_conn_h conn, struct packet *p)
{
	size_t head = p->written < sizeof p->frame ? p->written : sizeof p->frame, body = p->written - head;
	struct iovec parts[] = {
		{(char *)&p->frame + head, sizeof p->frame - head},
		{(char *)p->data + body, p->frame.payload - body},
	};
	if (parts[1].iov_len > 1 && chance(conn->ep->ctx, 8))
		parts[1].iov_len = 1 + roll(conn->ep->ctx, parts[1].iov_len);
	ssize_t n = sendmsg(conn->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
	if (n < 0) {
		REQUIRE(errno != EFAULT, "a buffer has gone while the library had it");
		conn->dead = errno == EPIPE || errno == ECONNRESET;
		return false;
	}
	p->written += n;
	if (p->written == sizeof p->frame + p->frame.payload) {
		TAILQ_REMOVE(&conn->out, p, link);
		if (p->op != NULL)
			p->op->packet = NULL;
		if (p->completes) {
			acknowledge(conn); // an acknowledgement covers all that went before
			op_finish(p->op, MXM_OK);
		}
		if (p->awaits_ack != 0)
			delay_ack(conn, p);
		else
			free(p);
	}
	return true;
}

bool wire_write(mxm_conn_h conn)
{
	mxm_h ctx = conn->ep->ctx;
	uint64_t now = microseconds();
	if (now >= conn->lazy_until)
		wire_release(conn);
	if (now >= conn->ack_at)
		acknowledge(conn);
	if (now >= conn->stalled_until && chance(ctx, 64))
		conn->stalled_until = now + roll(ctx, STALL_US);
	if (conn->dead || now < conn->stalled_until || TAILQ_EMPTY(&conn->out) || (conn->fd < 0 && !dial(conn)))
		return false;
	int writes = 0;
	while (writes < BATCH && !TAILQ_EMPTY(&conn->out) && write_some(conn, TAILQ_FIRST(&conn->out)))
		writes++;
	return writes > 0;
}

static bool read_some(struct inlet *in)
{
	const size_t head = sizeof in->frame;
	for (int reads = 0; reads < 2 * BATCH; reads++) {
		ssize_t n = in->read < head ? read(in->fd, (char *)&in->frame + in->read, head - in->read)
		                            : read(in->fd, in->into + (in->read - head), head + in->frame.payload - in->read);
		if (n < 0 && errno == EAGAIN)
			return reads > 0;
		REQUIRE(n >= 0 || errno != EFAULT, "a buffer has gone while the library had it");
		if (n <= 0) {
			mxm_conn_h conn = in->conn;
			drop_inlet(in);
			if (conn != NULL && !conn->peer_closing)
				peer_died(conn);
			return true;
		}
		if ((in->read += n) == head)
			frame_begins(in);
		if (in->read >= head && in->read == head + in->frame.payload) {
			in->read = 0;
			frame_ends(in);
		}
	}
	return true;
}

static bool accept_one(struct inlet *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	REQUIRE(fd >= 0 || errno == EAGAIN || errno == ECONNABORTED, "accept4: %m");
	if (fd >= 0)
		add_inlet(listener->ep, fd, false);
	return fd >= 0;
}

bool wire_pump(mxm_h ctx)
{
	bool worked = false;
	struct epoll_event events[BATCH];
	for (int n = epoll_wait(ctx->epoll, events, BATCH, 0); n > 0; n--) {
		struct inlet *in = events[n - 1].data.ptr;
		if (!chance(ctx, 8))
			worked |= in->listening ? accept_one(in) : read_some(in);
	}
	for (mxm_conn_h conn = LIST_FIRST(&ctx->busy), next; conn != NULL; conn = next) {
		next = LIST_NEXT(conn, busy_link);
		worked |= wire_write(conn);
		bool idle = TAILQ_EMPTY(&conn->out) && TAILQ_EMPTY(&conn->lazy) && TAILQ_EMPTY(&conn->unacknowledged);
		if (conn->dead || idle) {
			LIST_REMOVE(conn, busy_link);
			conn->busy = false;
		}
	}
	return worked;
}
