// The latency and bandwidth loops of "weft bench", written straight on libfabric as a C programmer
// would: the provider's own tag matching and default settings, and a queue that is only polled.
//
//	twin SECONDS latency|bandwidth BYTES [waitable]
//
// With "waitable" it has what a Go program needs to sleep: a descriptor for the queue, which is still
// polled, and a second thread, which makes libc's locks and the kernel's descriptors cost more.
// It forks the second rank, and prints the provider and then microseconds or GB/s.

#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_tagged.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { IN_FLIGHT = 64 };

#define REQUIRE(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "twin: not so: %s\n", #condition); \
			exit(1); \
		} \
	} while (0)

static bool leads; // this is rank 0
static enum fi_wait_obj wait_object;
static int control; // a socket to the other rank
static struct fi_info *info;
static struct fid_ep *ep;
static struct fid_cq *cq;
static fi_addr_t peer;
static struct fi_context2 contexts[IN_FLIGHT];
static int started, completed; // since the last call of finish
static char *out, *in;
static size_t bytes;

static void poll_once(void)
{
	struct fi_cq_entry entries[IN_FLIGHT];
	ssize_t count = fi_cq_read(cq, entries, IN_FLIGHT);
	REQUIRE(count >= 0 || count == -FI_EAGAIN);
	if (count > 0)
		completed += count;
}

static void start(bool sending, size_t n)
{
	bool inject = sending && n <= info->tx_attr->inject_size;
	for (;; poll_once()) {
		ssize_t status = inject  ? fi_tinject(ep, out, n, peer, 0) :
				 sending ? fi_tsend(ep, out, n, NULL, peer, 0, &contexts[started]) :
					   fi_trecv(ep, in, n, NULL, FI_ADDR_UNSPEC, 0, 0, &contexts[started]);
		REQUIRE(status == 0 || status == -FI_EAGAIN);
		if (status == 0)
			break;
	}
	started += !inject;
}

static void finish(void)
{
	while (completed < started)
		poll_once();
	started = completed = 0;
}

// step is a round trip, or else a burst of messages and its acknowledgement.
static void step(bool latency)
{
	for (int i = 0; i < (latency ? 1 : IN_FLIGHT); i++)
		start(leads, bytes);
	finish();
	start(!leads, latency ? bytes : 0);
	finish();
}

// receive_control keeps polling while it waits, since the other rank may still need this one.
static void receive_control(void *buf, size_t n)
{
	ssize_t count;
	while ((count = recv(control, buf, n, MSG_DONTWAIT)) < 0)
		if (cq != NULL)
			poll_once();
	REQUIRE(count > 0);
}

static void open_endpoint(void)
{
	struct fi_info *hints = fi_allocinfo();
	hints->caps = FI_TAGGED;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	hints->fabric_attr->prov_name = getenv("FI_PROVIDER"); // or "tcp;ofi_rxm" would also list plain tcp
	REQUIRE(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info) == 0);

	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	REQUIRE(fi_fabric(info->fabric_attr, &fabric, NULL) == 0 && fi_domain(fabric, info, &domain, NULL) == 0);
	REQUIRE(fi_av_open(domain, &(struct fi_av_attr){.count = 2}, &av, NULL) == 0);
	REQUIRE(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = wait_object}, &cq, NULL) == 0);
	REQUIRE(fi_endpoint(domain, info, &ep, NULL) == 0);
	REQUIRE(fi_ep_bind(ep, &av->fid, 0) == 0 && fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) == 0 && fi_enable(ep) == 0);

	char name[256];
	size_t length = sizeof name;
	REQUIRE(fi_getname(&ep->fid, name, &length) == 0 && send(control, name, length, 0) > 0);
	receive_control(name, sizeof name);
	REQUIRE(fi_av_insert(av, name, 1, &peer, 0, NULL) == 1);
}

// seconds_per_step doubles a batch until it fills the time. The batches before are the warm-up.
static double seconds_per_step(bool latency, double budget)
{
	step(latency); // which connects
	for (long steps = 1;; steps *= 2) {
		struct timespec begin, end;
		clock_gettime(CLOCK_MONOTONIC, &begin);
		for (long i = 0; i < steps; i++)
			step(latency);
		clock_gettime(CLOCK_MONOTONIC, &end);
		double took = end.tv_sec - begin.tv_sec + (end.tv_nsec - begin.tv_nsec) / 1e9;

		// Both ranks go by rank 0's clock, and start the next batch together.
		double theirs;
		REQUIRE(send(control, &took, sizeof took, 0) > 0);
		receive_control(&theirs, sizeof theirs);
		if ((leads ? took : theirs) >= budget * 2 / 3)
			return took / steps;
	}
}

static void *sleep_forever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

int main(int argc, char **argv)
{
	REQUIRE(argc == 4 || argc == 5);
	wait_object = argc == 5 ? FI_WAIT_FD : FI_WAIT_NONE;
	bool latency = strcmp(argv[2], "latency") == 0;
	bytes = strtoul(argv[3], NULL, 10);
	out = mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int sockets[2];
	REQUIRE(out != MAP_FAILED && socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
	pid_t child = fork();
	REQUIRE(child >= 0);
	leads = child > 0;
	if (!leads)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	control = sockets[leads];
	close(sockets[!leads]);
	in = out + bytes;
	memset(out, 1, bytes);
	if (wait_object == FI_WAIT_FD)
		REQUIRE(pthread_create(&(pthread_t){0}, NULL, sleep_forever, NULL) == 0);
	open_endpoint();

	double seconds = seconds_per_step(latency, atof(argv[1]));
	if (!leads) {
		REQUIRE(memcmp(in, out, bytes) == 0);
		return 0;
	}
	int status;
	REQUIRE(wait(&status) == child && status == 0);
	printf("%s %g\n", info->fabric_attr->prov_name, latency ? seconds / 2 * 1e6 : IN_FLIGHT * bytes / seconds / 1e9);
	return 0;
}
