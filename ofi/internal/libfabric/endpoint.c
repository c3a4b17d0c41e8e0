//go:build ofi && linux && cgo

#include "binding.h"

#include <string.h>

// STEP makes a call, and on an error returns that with the function's name.
#define STEP(function, ...) \
	do { \
		int status = function(__VA_ARGS__); \
		if (status != 0) { \
			*call = #function; \
			return status; \
		} \
	} while (0)

static bool is_provider(const struct weft_ofi_endpoint *e, const char *name)
{
	return strcmp(e->info->fabric_attr->prov_name, name) == 0;
}

// can_sleep reports false if the provider would give a descriptor that stays readable, on which a
// blocked rank would spin. efa's fi_trywait does not take the device's event. Before version 2.1,
// cxi waits for POLLIN on a file of sysfs, which always has it.
static bool can_sleep(const struct weft_ofi_endpoint *e)
{
	if (is_provider(e, "cxi"))
		return fi_version() >= FI_VERSION(2, 1);
	return !is_provider(e, "efa");
}

// open_cq makes a queue with a descriptor to sleep on, or else one without.
static int open_cq(struct weft_ofi_endpoint *e, size_t size, const char **call)
{
	struct fi_cq_attr attr = {.size = size, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
	struct fid_cq *cq;
	if (can_sleep(e) && fi_cq_open(e->domain, &attr, &cq, NULL) == 0) {
		if (fi_control(&cq->fid, FI_GETWAIT, &e->wait_fd) == 0) {
			e->cq = cq;
			return 0;
		}
		fi_close(&cq->fid);
	}
	e->wait_fd = -1;
	attr.wait_obj = FI_WAIT_NONE;
	STEP(fi_cq_open, e->domain, &attr, &cq, NULL);
	e->cq = cq;
	return 0;
}

// The start of cxi's table of extensions to a domain, which fi_cxi(7) describes.
struct cxi_calls {
	void (*unused_1[2])(void);
	int (*enable_hybrid_mr_desc)(struct fid *, bool); // since version 3
	void (*unused_2[2])(void);
	int (*enable_mr_match_events)(struct fid *, bool); // since version 6
};

static void configure_cxi(struct fid *domain)
{
	struct cxi_calls *calls;
	// Otherwise cxi ignores the descriptor of an RMA operation, and registers the buffer again.
	if (fi_open_ops(domain, "dom_ops_v3", 0, (void **)&calls, NULL) == 0)
		calls->enable_hybrid_mr_desc(domain, true);
	// A site may turn these events on. cxi then rejects a fetching atomic with FI_DELIVERY_COMPLETE.
	if (fi_open_ops(domain, "dom_ops_v6", 0, (void **)&calls, NULL) == 0)
		calls->enable_mr_match_events(domain, false);
}

// weft_ofi_open opens the endpoint that e->info describes. After an error, the caller closes what
// is not NULL. A failed call may leave anything in its result, so that is stored only afterwards.
int weft_ofi_open(struct weft_ofi_endpoint *e, size_t peers, size_t operations, const char **call)
{
	struct fid_fabric *fabric;
	STEP(fi_fabric, e->info->fabric_attr, &fabric, NULL);
	e->fabric = fabric;

	struct fid_domain *domain;
	STEP(fi_domain, fabric, e->info, &domain, NULL);
	e->domain = domain;
	if (is_provider(e, "cxi"))
		configure_cxi(&domain->fid);

	struct fid_av *av;
	struct fi_av_attr attr = {.type = e->info->domain_attr->av_type, .count = peers};
	STEP(fi_av_open, domain, &attr, &av, NULL);
	e->av = av;

	int failure = open_cq(e, operations + WEFT_RECEIVES, call);
	if (failure != 0)
		return failure;

	struct fid_ep *ep;
	STEP(fi_endpoint, domain, e->info, &ep, NULL);
	e->ep = ep;
	STEP(fi_ep_bind, ep, &av->fid, 0);
	STEP(fi_ep_bind, ep, &e->cq->fid, FI_TRANSMIT | FI_RECV);
	if (is_provider(e, "efa")) {
		// Without this queue efa aborts at an error of no operation, which a peer's death can cause.
		struct fid_eq *eq;
		struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_NONE};
		STEP(fi_eq_open, fabric, &eq_attr, &eq, NULL);
		e->eq = eq;
		STEP(fi_ep_bind, ep, &eq->fid, 0);
	}
	STEP(fi_enable, ep);
	return 0;
}

int weft_ofi_getname(struct weft_ofi_endpoint *e, char *name, size_t *length)
{
	return fi_getname(&e->ep->fid, name, length);
}

int weft_ofi_insert(struct weft_ofi_endpoint *e, const char *name, fi_addr_t *address)
{
	int inserted = fi_av_insert(e->av, name, 1, address, 0, NULL);
	if (inserted == 1)
		return 0;
	return inserted < 0 ? inserted : -FI_EADDRNOTAVAIL;
}

bool weft_ofi_has_atomic(struct weft_ofi_endpoint *e, enum fi_op op, size_t width)
{
	size_t count = 0;
	if (!(e->info->caps & FI_ATOMIC))
		return false;
	if (op == FI_CSWAP)
		return fi_compare_atomicvalid(e->ep, weft_ofi_datatype(width), op, &count) == 0 && count > 0;
	return fi_fetch_atomicvalid(e->ep, weft_ofi_datatype(width), op, &count) == 0 && count > 0;
}

int weft_ofi_close(uintptr_t fid)
{
	return fid == 0 ? 0 : fi_close((struct fid *)fid);
}
