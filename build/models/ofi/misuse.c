// Commits the breach that its argument names, which the model must abort for. With "none" it makes
// the same calls rightly: it registers memory, and writes to that through its own endpoint.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_ext.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SIZE = 1 << 20 };

static const char *breach;

static bool commits(const char *name)
{
	return strcmp(breach, name) == 0;
}

#define CHECK(call) \
	do { \
		if ((call) < 0) { \
			fprintf(stderr, "misuse: %s failed\n", #call); \
			exit(1); \
		} \
	} while (0)

static int accept_all(struct fid_mem_monitor *monitor, const void *buf, size_t n)
{
	return 0;
}

static struct fi_ops_mem_monitor monitor_calls = {.size = sizeof monitor_calls, .subscribe = accept_all};
static struct fid_mem_monitor monitor = {.fid.fclass = FI_CLASS_MEM_MONITOR, .export_ops = &monitor_calls};

static void import_monitor(void)
{
	struct fid *cache;
	CHECK(fi_open(FI_VERSION(1, 13), "mr_cache", NULL, 0, 0, &cache, NULL));
	CHECK(fi_import_fid(cache, &monitor.fid, 0));
	CHECK(fi_close(cache));
}

static struct fi_info *find_model(void)
{
	struct fi_info *hints = fi_allocinfo(), *info;
	hints->caps = FI_MSG | FI_RMA | FI_ATOMIC;
	hints->ep_attr->type = FI_EP_RDM;
	hints->mode = commits("mode") ? FI_CONTEXT : FI_CONTEXT2;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	if (!commits("mr_mode"))
		hints->domain_attr->mr_mode |= FI_MR_ALLOCATED;
	setenv("FI_MR_CACHE_MONITOR", commits("cache") ? "memhooks" : "disabled", 1);
	setenv("FI_EFA_MR_CACHE_ENABLE", commits("setting") ? "1" : "0", 1);
	setenv("FI_CXI_RX_MATCH_MODE", "hybrid", 1);
	setenv("FI_CXI_OPTIMIZED_MRS", commits("stale-key") ? "1" : "0", 1);
	setenv("FI_CXI_PROV_KEY_CACHE", "0", 1);
	setenv("FI_OPX_UUID", "1", 1);
	if (!commits("unclaimed"))
		import_monitor();
	CHECK(fi_getinfo(FI_VERSION(1, 9), NULL, NULL, 0, hints, &info));
	if (commits("cached")) {
		CHECK(fi_close(&monitor.fid));
		import_monitor();
	}
	while (info->next != NULL && !commits("provider"))
		info = info->next;
	return info;
}

int main(int argc, char **argv)
{
	breach = argv[argc - 1];
	struct fi_info *info = find_model();
	int mr_mode = info->domain_attr->mr_mode;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *cq;
	struct fid_ep *ep;
	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
	CHECK(fi_domain(fabric, info, &domain, NULL));
	CHECK(fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL));
	struct fi_cq_attr queue = {.format = FI_CQ_FORMAT_MSG, .wait_obj = commits("wait") ? FI_WAIT_FD : FI_WAIT_NONE};
	CHECK(fi_cq_open(domain, &queue, &cq, NULL));
	CHECK(fi_endpoint(domain, info, &ep, NULL));
	CHECK(fi_ep_bind(ep, &av->fid, 0) | fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(ep));
	char name[128];
	fi_addr_t self;
	CHECK(fi_getname(&ep->fid, name, &(size_t){sizeof name}));
	CHECK(fi_av_insert(av, name, 1, &self, 0, NULL));

	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t access = FI_REMOTE_WRITE | (commits("access") ? 0 : FI_WRITE) | (commits("cached") ? 0 : FI_RECV);
	uint64_t asked = commits("long-key") ? 1ULL << 32 : 1;
	struct fid_mr *mr;
	CHECK(fi_mr_reg(domain, memory, SIZE, access, 0, asked, 0, &mr, NULL));
	if (mr_mode & FI_MR_ENDPOINT && !commits("unbound"))
		CHECK(fi_mr_bind(mr, &ep->fid, 0));
	if (mr_mode & FI_MR_ENDPOINT && !commits("disabled"))
		CHECK(fi_mr_enable(mr));

	bool described = mr_mode & FI_MR_LOCAL ? !commits("descriptor") : commits("hybrid");
	bool virtual = (mr_mode & FI_MR_VIRT_ADDR) != 0;
	void *desc = described ? fi_mr_desc(mr) : NULL;
	struct fi_context2 context;
	struct iovec local = {commits("outside") ? name : memory + 8, commits("long") ? SIZE / 2 : 8};
	struct fi_rma_iov remote = {
		.addr = virtual != commits("address") ? (uintptr_t)memory : 0,
		.len = local.iov_len,
		.key = commits("own-key") ? asked : fi_mr_key(mr),
	};
	struct fi_msg_rma msg = {&local, &desc, 1, self, &remote, 1, &context, 0};
	struct fi_cq_msg_entry entry;
	ssize_t status;
	memory[8] = 1;
	while ((status = fi_writemsg(ep, &msg, commits("undelivered") ? 0 : FI_COMPLETION | FI_DELIVERY_COMPLETE)) == -FI_EAGAIN)
		fi_cq_read(cq, &entry, 1);
	CHECK(status);
	if (commits("written-context"))
		context.internal[7] = NULL;
	if (commits("shared-context") || commits("pending") || commits("uncached"))
		CHECK(fi_recv(ep, memory, 8, desc, FI_ADDR_UNSPEC, commits("pending") ? (void *)name : &context));
	while ((status = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
		;
	CHECK(status);
	CHECK(memory[0] - 1);

	if (commits("inject"))
		fi_inject(ep, memory, info->tx_attr->inject_size + 1, self);
	while (commits("events") && fi_inject(ep, memory, 8, self) == -FI_EAGAIN)
		fi_cq_read(cq, &entry, 1);
	if (commits("unmapped"))
		munmap(memory, SIZE);
	if (!commits("order") && !commits("leak"))
		CHECK(fi_close(&mr->fid));
	CHECK(fi_close(&ep->fid));
	CHECK(fi_close(&cq->fid) | fi_close(&av->fid));
	CHECK(fi_close(&domain->fid));
	return 0;
}
