// A domain, and the opening and closing of what it holds.

#include "model.h"

#include <signal.h>
#include <unistd.h>

struct domain *enter(struct domain *d)
{
	require(pthread_mutex_trylock(&d->lock) == 0, "two threads are in one domain");
	return d;
}

void leave(struct domain **d)
{
	pthread_mutex_unlock(&(*d)->lock);
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
	ENTER(domain->ops, domain_calls);
	require(attr->format == FI_CQ_FORMAT_MSG, "the model has no such format of queue");
	if (attr->wait_obj != FI_WAIT_NONE && profile->wait_fd == 0)
		return -FI_ENOSYS;
	require(attr->wait_obj == FI_WAIT_NONE || fi_version() >= profile->wait_fd, "the queue's descriptor would stay readable");
	int status = d->real_domain->cq_open(domain, attr, cq, context);
	if (status == 0)
		wrap_queue(d, *cq);
	return status;
}

static int close_endpoint(struct fid *fid)
{
	ENTER(fid->ops, ep_fid);
	for (struct region *r = d->regions; r != NULL; r = r->next)
		require(!r->bound, "the endpoint is closed before a region that is bound to it");
	finish_reads(d);
	while (d->operations != NULL) {
		struct operation *op = d->operations;
		d->operations = op->next;
		free(op);
	}
	d->ep = NULL;
	return d->real_ep_fid->close(fid);
}

static int bind_endpoint(struct fid *fid, struct fid *to, uint64_t flags)
{
	ENTER(fid->ops, ep_fid);
	if (to->fclass != FI_CLASS_EQ)
		return d->real_ep_fid->bind(fid, to, flags);
	bind_events(d, to);
	return 0;
}

static void exit_on_signal(int sig)
{
	_exit(100 + sig);
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
	ENTER(domain->ops, domain_calls);
	require(info->mode == profile->mode, "an endpoint is opened with another mode");
	int status = d->real_domain->endpoint(domain, real_info, ep, context);
	if (status != 0)
		return status;
	d->ep = *ep;
	d->real_ep_fid = d->ep->fid.ops;
	d->ep_fid = *d->real_ep_fid;
	d->ep_fid.close = close_endpoint;
	d->ep_fid.bind = bind_endpoint;
	d->ep->fid.ops = &d->ep_fid;
	wrap_operations(d, *ep);
	if (profile->takes_signals) {
		signal(SIGSEGV, exit_on_signal);
		signal(SIGTERM, exit_on_signal);
	}
	return 0;
}

static int close_domain(struct fid *fid)
{
	struct domain *d = container_of(fid->ops, struct domain, domain_fid);
	require(d->ep == NULL && d->regions == NULL, "a domain is closed before its endpoint or a region");
	int status = d->real_domain_fid->close(fid);
	free(d);
	return status;
}

static int enable_hybrid_mr_desc(struct fid *fid, bool enable)
{
	ENTER(fid->ops, domain_fid);
	require(enable && d->ep == NULL, "hybrid descriptors are not enabled before the endpoint is made");
	d->hybrid = true;
	return 0;
}

static int enable_mr_match_events(struct fid *fid, bool enable)
{
	ENTER(fid->ops, domain_fid);
	require(d->ep == NULL, "match events are changed after the endpoint is made");
	d->match_events = enable;
	return 0;
}

// cxi's extensions. Each version of the table adds to its end.
static int open_extensions(struct fid *fid, const char *name, uint64_t flags, void **calls, void *context)
{
	static void *v3[6] = {[2] = enable_hybrid_mr_desc};
	static void *v6[6] = {[2] = enable_hybrid_mr_desc, [5] = enable_mr_match_events};
	bool is_v6 = strcmp(name, "dom_ops_v6") == 0;
	require(is_provider("cxi") && (is_v6 || strcmp(name, "dom_ops_v3") == 0), "the provider has no such extension");
	*calls = is_v6 ? v6 : v3;
	return 0;
}

void wrap_domain(struct fid_domain *real)
{
	struct domain *d = calloc(1, sizeof *d);
	d->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; // fi_trywait reads the queue
	d->real = real;
	d->has_cache = has_cache();
	d->match_events = is_provider("cxi");
	d->real_domain_fid = real->fid.ops;
	d->domain_fid = *real->fid.ops;
	d->domain_fid.close = close_domain;
	d->domain_fid.ops_open = open_extensions;
	real->fid.ops = &d->domain_fid;
	d->real_domain = real->ops;
	d->domain_calls = *real->ops;
	d->domain_calls.cq_open = open_queue;
	d->domain_calls.endpoint = open_endpoint;
	real->ops = &d->domain_calls;
	wrap_memory(d);
}
