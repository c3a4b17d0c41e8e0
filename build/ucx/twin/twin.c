/*
 * The latency and bandwidth loops of "weft bench", written straight on UCP as
 * a C programmer would: default settings, tag matching alone, no error
 * handling, and requests that are polled.
 *
 * Usage: twin SECONDS latency|bandwidth BYTES
 *
 * It forks the second rank, and prints JSON as "weft bench -json" does.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <signal.h>
#include <time.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { IN_FLIGHT = 64, PAGE = 4096, TAG_DATA = 0, TAG_BATCH };

static const ucp_request_param_t plain;
static int rank;
static size_t bytes;
static char *out, *in;
static ucp_worker_h worker;
static ucp_ep_h peer;

static void require(int ok, const char *what)
{
	if (!ok) {
		fprintf(stderr, "twin: rank %d: %s\n", rank, what);
		exit(1);
	}
}

static void check(ucs_status_t status)
{
	if (status != UCS_OK)
		require(0, ucs_status_string(status));
}

static void finish(ucs_status_ptr_t request)
{
	if (!UCS_PTR_IS_PTR(request)) {
		check(UCS_PTR_STATUS(request));
		return;
	}
	ucs_status_t status;
	while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
		ucp_worker_progress(worker);
	ucp_request_free(request);
	check(status);
}

static ucs_status_ptr_t start_send(const void *buf, size_t n, ucp_tag_t tag)
{
	return ucp_tag_send_nbx(peer, buf, n, tag, &plain);
}

static ucs_status_ptr_t start_recv(void *buf, size_t n, ucp_tag_t tag)
{
	return ucp_tag_recv_nbx(worker, buf, n, tag, UINT64_MAX, &plain);
}

static void round_trip(void)
{
	if (rank == 0)
		finish(start_send(out, bytes, TAG_DATA));
	finish(start_recv(in, bytes, TAG_DATA));
	if (rank == 1)
		finish(start_send(out, bytes, TAG_DATA));
}

static void burst(void)
{
	ucs_status_ptr_t requests[IN_FLIGHT];
	for (int i = 0; i < IN_FLIGHT; i++)
		requests[i] = rank == 0 ? start_send(out, bytes, TAG_DATA) : start_recv(in, bytes, TAG_DATA);
	for (int i = 0; i < IN_FLIGHT; i++)
		finish(requests[i]);
	finish(rank == 0 ? start_recv(in, 0, TAG_DATA) : start_send(out, 0, TAG_DATA));
}

static double now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec + t.tv_nsec / 1e9;
}

/* batch runs step n times, where n is rank 0's, and returns the time taken. */
static double batch(void (*step)(void), long *n)
{
	finish(rank == 0 ? start_send(n, sizeof *n, TAG_BATCH) : start_recv(n, sizeof *n, TAG_BATCH));
	finish(rank == 0 ? start_recv(in, 0, TAG_BATCH) : start_send(out, 0, TAG_BATCH));
	double start = now();
	for (long i = 0; i < *n; i++)
		step();
	return now() - start;
}

/* measure returns, on rank 0, the mean seconds for a step after a warm-up. */
static double measure(void (*step)(void), double budget)
{
	long n = 1, steps = 0;
	double spent = 0;
	if (rank == 1) {
		while (n > 0)
			batch(step, &n);
		return 0;
	}
	for (int warm = 0; warm < 2; warm++) {
		for (steps = 0, spent = 0; spent < (warm ? budget : budget / 5);) {
			double took = batch(step, &n), growth = budget / 10 / took;
			steps += n;
			spent += took;
			n = 1 + n * (growth < 10 ? growth : 10);
		}
	}
	batch(step, &(long){0});
	return spent / steps;
}

static void join(int socket)
{
	ucp_context_h context;
	check(ucp_init(&(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG}, NULL, &context));
	check(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker));
	ucp_address_t *mine;
	size_t length;
	check(ucp_worker_get_address(worker, &mine, &length));
	static char theirs[1 << 16];
	require(write(socket, mine, length) > 0 && read(socket, theirs, sizeof theirs) > 0, "cannot exchange addresses");
	ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (ucp_address_t *)theirs};
	check(ucp_ep_create(worker, &params, &peer));
}

static char *buffer(int fill)
{
	char *p = aligned_alloc(PAGE, (bytes / PAGE + 1) * PAGE);
	require(p != NULL, "out of memory");
	return memset(p, fill, bytes);
}

int main(int argc, char **argv)
{
	require(argc == 4, "usage: twin SECONDS latency|bandwidth BYTES");
	int latency = strcmp(argv[2], "latency") == 0, sockets[2];
	bytes = strtoul(argv[3], NULL, 10);
	require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0, "cannot make sockets");
	pid_t child = fork();
	require(child >= 0, "cannot fork");
	if ((rank = child == 0))
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	close(sockets[1 - rank]);
	out = buffer(1);
	in = buffer(0);
	join(sockets[rank]);

	double seconds = measure(latency ? round_trip : burst, atof(argv[1]));
	if (rank == 1) {
		require(memcmp(in, out, bytes) == 0, "received the wrong data");
		read(sockets[rank], in, 1); /* until rank 0 needs no more */
		return 0;
	}
	close(sockets[rank]);
	int status;
	require(wait(&status) == child && status == 0, "rank 1 failed");
	printf("{\"figures\":[{\"value\":%g}]}\n", latency ? seconds / 2 * 1e6 : IN_FLIGHT * bytes / seconds / 1e9);
	return 0;
}
