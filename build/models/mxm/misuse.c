// Tests the model itself: a correct program runs, and each mistake is stopped
// with the words that name it.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mxm/api/mxm_api.h>

// Two ranks in one process. The model's threads answer for the one that waits.
static struct rank {
	mxm_context_opts_t *options;
	mxm_ep_opts_t *ep_options;
	mxm_h ctx;
	mxm_mq_h mq;
	mxm_ep_h ep;
	mxm_conn_h conn;
} a, b;

static char data[1 << 16] __attribute__((aligned(8)));
static mxm_send_req_t out;
static mxm_recv_req_t in;
static mxm_mem_key_t key;
static void *region;
static size_t region_size;

static void configure(struct rank *r)
{
	mxm_config_read_opts(&r->options, &r->ep_options, NULL, NULL, 0);
	*r->options = (mxm_context_opts_t){.async_mode = MXM_ASYNC_MODE_THREAD};
}

static void start(struct rank *r)
{
	configure(r);
	mxm_init(r->options, &r->ctx);
	mxm_mq_create(r->ctx, 0, &r->mq);
	mxm_ep_create(r->ctx, r->ep_options, &r->ep);
}

static void link_to(struct rank *r, struct rank *peer)
{
	char address[512];
	mxm_ep_get_address(peer->ep, address, &(size_t){sizeof address});
	mxm_ep_connect(r->ep, address, &r->conn);
}

static void pair(void)
{
	start(&a), start(&b);
	link_to(&a, &b), link_to(&b, &a);
}

static void map(void)
{
	region_size = sysconf(_SC_PAGESIZE);
	region = mmap(NULL, region_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mxm_mem_map(b.ctx, &region, &region_size, 0, NULL, 0);
	mxm_mem_get_key(b.ctx, region, &key);
}

static void prepare(mxm_req_opcode_t opcode, size_t length)
{
	out = (mxm_send_req_t){
		.base = {.state = MXM_REQ_NEW, .mq = a.mq, .conn = a.conn, .data.buffer = {data, length, NULL}},
		.opcode = opcode,
	};
	if (opcode > MXM_REQ_OP_SEND_SYNC) {
		out.op.mem.remote_vaddr = (mxm_vaddr_t)region;
		out.op.mem.remote_mkey = &key;
	}
	in = (mxm_recv_req_t){.base = {.state = MXM_REQ_NEW, .mq = b.mq}};
}

static void await(mxm_req_base_t *req)
{
	while (req->state != MXM_REQ_COMPLETED)
		mxm_progress(a.ctx), mxm_progress(b.ctx);
}

static void run(void)
{
	mxm_req_send(&out);
	await(&out.base);
}

static void stop(struct rank *r)
{
	mxm_ep_destroy(r->ep);
	mxm_mq_destroy(r->mq);
	mxm_cleanup(r->ctx);
	mxm_config_free_ep_opts(r->ep_options);
	mxm_config_free_context_opts(r->options);
}

static void teardown(void)
{
	mxm_ep_disconnect(a.conn), mxm_ep_disconnect(b.conn);
	stop(&a), stop(&b);
}

static void send_again(void *unused)
{
	(void)unused;
	mxm_req_send(&out);
}

static void claim(void)
{
	for (mxm_message_h m; mxm_req_mprobe(&in, &m) != MXM_OK;)
		mxm_progress(b.ctx);
}

// If f returns, it has got away with it.
static int expect(const char *words, void (*f)(void))
{
	int ends[2], status;
	if (pipe(ends) != 0)
		return 1;
	pid_t child = fork();
	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
		dup2(ends[1], STDERR_FILENO);
		alarm(60);
		f();
		_exit(0);
	}
	close(ends[1]);
	char said[512] = "";
	ssize_t n = read(ends[0], said, sizeof said - 1);
	close(ends[0]);
	waitpid(child, &status, 0);
	if (*words == '\0' ? status == 0 && n == 0 : status != 0 && strstr(said, words) != NULL)
		return 0;
	printf("FAIL: want \"%s\"; got status %#x and \"%s\"\n", words, status, said);
	return 1;
}

#define ON(transports) (setenv("MXM_TLS", transports, 1), pair(), map())

// Each row is a name, the words expected, and a program.
#define CASES(X)                                                                                                   \
	X(correct, "", ON("ud"), prepare(MXM_REQ_OP_GET, 8), run(), mxm_mem_unmap(b.ctx, region, region_size, 0),      \
	  teardown())                                                                                                  \
	X(by_signal, "by signal", configure(&a), a.options->async_mode = MXM_ASYNC_MODE_SIGNAL,                        \
	  mxm_init(a.options, &a.ctx))                                                                                 \
	X(on_demand, "on-demand", configure(&a), a.options->mem.on_demand_map = 1, mxm_init(a.options, &a.ctx))        \
	X(crash, "own handler", raise(SIGSEGV))                                                                        \
	X(one_way, "not been connected", start(&a), start(&b), link_to(&a, &b), prepare(MXM_REQ_OP_SEND_SYNC, 0),      \
	  run())                                                                                                       \
	X(no_queue, "queue 7", pair(), mxm_mq_create(a.ctx, 7, &a.mq), prepare(MXM_REQ_OP_SEND_SYNC, 0), run())        \
	X(reused, "not NEW", pair(), prepare(MXM_REQ_OP_SEND, 0), run(), run())                                        \
	X(changed, "was changed", pair(), prepare(MXM_REQ_OP_SEND, 8), mxm_req_recv(&in), in.base.context = data,      \
	  run(), await(&in.base))                                                                                      \
	X(reentry, "callback", pair(), prepare(MXM_REQ_OP_SEND, 0), out.base.completed_cb = send_again, run())         \
	X(over_shm, "self or shm", ON("shm,ud"), prepare(MXM_REQ_OP_PUT_SYNC, 8), run())                               \
	X(empty_over_shm, "self or shm", ON("shm,ud"), prepare(MXM_REQ_OP_PUT_SYNC, 0), run())                         \
	X(too_far, "outside", ON("ud"), prepare(MXM_REQ_OP_GET, 8), out.op.mem.remote_vaddr += region_size - 7, run()) \
	X(stale, "stale", ON("ud"), mxm_mem_unmap(b.ctx, region, region_size, 0), prepare(MXM_REQ_OP_GET, 8), run())   \
	X(width, "order 0", ON("ud"), prepare(MXM_REQ_OP_ATOMIC_FADD, 8), run())                                       \
	X(mixed, "mixes transports", ON("rc,ud"), prepare(MXM_REQ_OP_ATOMIC_FADD, 1), run())                           \
	X(few_pairs, "limit on queue pairs", ON("rc"), prepare(MXM_REQ_OP_ATOMIC_FADD, 1), run())                      \
	X(overlap, "overlap", ON("ud"), mxm_mem_map(b.ctx, &region, &region_size, 0, NULL, 0))                         \
	X(early_disconnect, "barrier", pair(), prepare(MXM_REQ_OP_SEND, sizeof data), mxm_req_send(&out),              \
	  mxm_ep_disconnect(b.conn))                                                                                   \
	X(early_destroy, "barrier", pair(), mxm_ep_disconnect(a.conn), stop(&a))                                       \
	X(connected, "leak: a connection", pair(), stop(&a))                                                           \
	X(mapped, "leak: mapped", ON("ud"), teardown())                                                                \
	X(posted, "leak: a posted", pair(), prepare(MXM_REQ_OP_SEND, 0), mxm_req_recv(&in), teardown())                \
	X(claimed, "leak: a claimed", pair(), prepare(MXM_REQ_OP_SEND, 0), run(), claim(), teardown())

#define DEFINE(name, words, ...) \
	static void name(void) { __VA_ARGS__; }
CASES(DEFINE)

int main(void)
{
	int failures = 0;
#define CHECK(name, words, ...) failures += expect(words, name);
	CASES(CHECK)
	return failures > 0;
}
