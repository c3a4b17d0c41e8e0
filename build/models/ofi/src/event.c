// efa's event queue, for the errors that belong to no operation. efa aborts at one if it has no queue.

#include "model.h"

struct events {
	struct fid_eq eq;
	struct domain *domain; // whose endpoint it is bound to, or NULL
	int error;             // that waits to be read, or zero
};

static ssize_t read_event(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
	struct events *events = container_of(eq, struct events, eq);
	if (events->error == 0)
		return -FI_EAGAIN;
	*entry = (struct fi_eq_err_entry){.err = events->error, .prov_errno = 1};
	events->error = 0;
	return sizeof *entry;
}

static int close_events(struct fid *fid)
{
	struct events *events = container_of(fid, struct events, eq.fid);
	require(events->domain == NULL || events->domain->ep == NULL, "an event queue is closed before its endpoint");
	free(events);
	return 0;
}

int open_events(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq, void *context)
{
	static struct fi_ops fid_calls = {.size = sizeof fid_calls, .close = close_events};
	static struct fi_ops_eq eq_calls = {.size = sizeof eq_calls, .readerr = read_event};
	require(is_provider("efa"), "the provider needs no event queue");
	struct events *events = calloc(1, sizeof *events);
	events->eq = (struct fid_eq){.fid = {.fclass = FI_CLASS_EQ, .ops = &fid_calls}, .ops = &eq_calls};
	*eq = &events->eq;
	return 0;
}

void bind_events(struct domain *d, struct fid *eq)
{
	d->events = container_of(eq, struct events, eq.fid);
	d->events->domain = d;
}

// report_event reports an error, as efa does if a peer dies during their handshake.
void report_event(struct domain *d)
{
	require(d->events != NULL, "an error of no operation finds no event queue");
	d->events->error = has_fault("exhausted") ? FI_ENOBUFS : FI_EHOSTUNREACH;
}
