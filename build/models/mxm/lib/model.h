// A test double for libmxm, which works between the processes of one host over
// Unix sockets. It takes every liberty that MXM's interface leaves it, and aborts
// on a use that the interface forbids or that nothing is known to allow.
//
// Each context reads these as it starts:
//
//	MXM_MODEL_SEED  a number other than 0 turns on faults, which it seeds
//	MXM_MODEL_FAIL  mxm_init, mxm_ep_create, mxm_mem_map or mxm_req_send, to have
//	                that call fail; "link", to have every send time out; or
//	                "ack", to have no delayed acknowledgement ever come
//
// A context's lock guards all that hangs from it.

#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#pragma GCC visibility push(default)
#include <mxm/api/mxm_api.h>
#pragma GCC visibility pop

enum { EAGER_LIMIT = 8192 };

// What connections carry. A ticket names an op to the context that owns it.
enum kind {
	HELLO,   // value is the sending endpoint's id
	EAGER,   // a whole message; with a ticket, it wants an ACK once matched
	OFFER,   // the envelope of a long message
	ASK,     // for length bytes of an OFFER, to go to the ticket in value
	DATA,    // completes the ticket's receive, get or atomic
	ACK,     // completes the ticket's op
	PUT,     // with a ticket, it wants an ACK
	GET,
	ATOMIC,  // tag is the opcode
	BYE,
	BYE_ACK,
};

struct frame {
	uint32_t kind, queue, tag, imm;
	uint64_t payload; // how many bytes follow
	uint64_t length, ticket, address, key, value, operand;
};

// A packet is a frame on its way out.
struct packet {
	TAILQ_ENTRY(packet) link;
	struct frame frame;
	const void *data; // read only as the socket takes it
	size_t written;
	struct op *op;
	bool completes;      // the op, once written
	uint64_t awaits_ack; // the ticket of an op that completes some time after that
};
TAILQ_HEAD(packets, packet);

// An op is a request that the library has.
struct op {
	TAILQ_ENTRY(op) link; // among a queue's expected, or a context's ready or spare
	uint64_t ticket;
	mxm_req_base_t *req; // NULL if spare
	mxm_req_base_t submitted;
	mxm_conn_h conn;       // the other side, once known
	struct packet *packet; // that is not yet wholly written
	mxm_error_t result;
};
TAILQ_HEAD(ops, op);

// A message that has arrived, and is not yet received.
struct mxm_proto_recv_seg {
	TAILQ_ENTRY(mxm_proto_recv_seg) link;
	mxm_conn_h source;
	struct frame frame;
	char data[];
};
TAILQ_HEAD(messages, mxm_proto_recv_seg);

struct mxm_proto_mq {
	mxm_h ctx;
	mxm_ctxid_t id;
	struct ops expected;
	struct messages unexpected, claimed;
};

// An inlet is a socket that a context reads.
struct inlet {
	LIST_ENTRY(inlet) link;
	int fd;
	bool listening;
	mxm_ep_h ep;
	mxm_conn_h conn; // once greeted
	struct frame frame;
	size_t read;           // of the frame and its payload
	char *into;            // where the payload goes
	mxm_message_h message; // of which that is a part, if any
};

struct mxm_proto_conn {
	LIST_ENTRY(mxm_proto_conn) link, busy_link;
	mxm_ep_h ep;
	uint64_t peer;
	int transport;

	int fd; // for writing; -1 until the first frame
	struct packets out, lazy, unacknowledged;
	uint64_t stalled_until, lazy_until, ack_at;
	bool busy, dead, reports_death;

	int ops; // unfinished
	bool closing, acknowledged, disconnected, peer_closing;
};

struct mxm_proto_ep {
	mxm_h ctx;
	uint64_t id;
	unsigned transports, rc_qp_limit;
	LIST_HEAD(, mxm_proto_conn) conns;
	LIST_HEAD(, inlet) inlets;
};

struct region {
	LIST_ENTRY(region) link;
	char *start;
	size_t length;
	uint64_t key;
};

struct mxm_context {
	pthread_mutex_t lock;
	mxm_context_opts_t *options;
	uint64_t random; // zero without faults
	char failing[32];

	int epoll; // of all inlets
	LIST_HEAD(, mxm_proto_conn) busy;
	LIST_HEAD(, region) regions;
	int endpoints, queue_count;

	struct op **ops; // by the low half of a ticket
	size_t op_count;
	struct ops ready, spare;

	pthread_t thread;
	int kick; // an eventfd that wakes the thread
	bool parked, stopping, polled;

	mxm_mq_h queues[1 << 16];
};

// strict.c
_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : violation(__VA_ARGS__))
void *allocate(size_t size);
void enter(mxm_h ctx);
void leave(mxm_h ctx);
void call_back(mxm_req_base_t *req);

// fault.c
void choose_faults(mxm_h ctx);
uint64_t roll(mxm_h ctx, uint64_t sides);
bool chance(mxm_h ctx, uint64_t one_in);
bool failing(mxm_h ctx, const char *what);
uint64_t unique(void);
uint64_t microseconds(void);

// signals.c
void take_signals(void);

// options.c
void use_options(mxm_context_opts_t *options, int change);

// progress.c
void start_thread(mxm_h ctx);
void stop_thread(mxm_h ctx);
void rouse_thread(mxm_h ctx);

// op.c
struct op *op_begin(mxm_req_base_t *req);
void op_bind(struct op *op, mxm_conn_h conn);
struct op *op_of(mxm_req_base_t *req);
struct op *op_find(mxm_h ctx, uint64_t ticket);
void op_finish(struct op *op, mxm_error_t result);
void op_return(struct op *op);
bool ops_return(mxm_h ctx);
mxm_error_t op_cancel(struct op *op);

// wire.c
void wire_listen(mxm_ep_h ep);
void wire_close(mxm_ep_h ep);
struct packet *wire_packet(struct frame frame, const void *data, struct op *op);
struct packet *wire_post(mxm_conn_h conn, struct frame frame, const void *data, struct op *op);
void wire_hold(mxm_conn_h conn, struct packet *packet);
void wire_release(mxm_conn_h conn);
bool wire_write(mxm_conn_h conn);
bool wire_pump(mxm_h ctx);

// arrival.c
void frame_begins(struct inlet *in);
void frame_ends(struct inlet *in);
void peer_died(mxm_conn_h conn);

// match.c
void message_arrives(mxm_message_h m);

// memory.c
uint64_t key_of(const mxm_mem_key_t *key);
char *reach(mxm_conn_h conn, const struct frame *frame, size_t length);
uint64_t apply_atomic(mxm_conn_h conn, const struct frame *frame);
