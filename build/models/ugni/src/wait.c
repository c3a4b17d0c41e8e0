// The blocking calls. Clients make them without the domain's lock, so they read only what the
// port's lock guards or is atomic. They consume nothing.
#include "model.h"

// A finder reports whether a wait is over, and needs the port's lock.
typedef bool finder(struct port *p, void *context);

static gni_return_t wait_until(struct gni_cdm *cdm, uint32_t timeout_ms, finder *find, void *context)
{
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	uint64_t nanoseconds = deadline.tv_nsec + timeout_ms * 1000000ull;
	deadline.tv_sec += nanoseconds / 1000000000;
	deadline.tv_nsec = nanoseconds % 1000000000;
	// A wait that never times out shows whether its caller can end it.
	bool endless = timeout_ms == UINT32_MAX || cdm->endless_waits;

	struct port *p = cdm->port;
	cdm->waiters++;
	port_lock(p);
	bool found = find(p, context);
	while (!found && port_sleep_locked(p, endless ? NULL : &deadline))
		found = find(p, context);
	port_unlock(p);
	cdm->waiters--;
	return found ? GNI_RC_SUCCESS : GNI_RC_TIMEOUT;
}

struct monitor {
	gni_cq_handle_t *queues;
	uint32_t count, *which;
};

static bool find_event(struct port *p, void *context)
{
	struct monitor *m = context;
	for (uint32_t i = 0; i < m->count; i++) {
		struct gni_cq *cq = m->queues[i];
		if (cq->role == REMOTE ? p->event_count || p->overrun : cq->has_local_event) {
			*m->which = i;
			return true;
		}
	}
	return false;
}

gni_return_t GNI_CqVectorMonitor(gni_cq_handle_t *queues, uint32_t count, uint64_t timeout_ms, uint32_t *which)
{
	REQUIRE(count > 0, "no queue");
	for (uint32_t i = 0; i < count; i++) {
		REQUIRE(queues[i] && queues[i]->object.magic == CQ, "a handle is null, destroyed or of another kind");
		REQUIRE(queues[i]->object.cdm == queues[0]->object.cdm, "queues of two domains are not modelled");
		REQUIRE(queues[i]->blocking, "a queue was not made with GNI_CQ_BLOCKING");
	}
	struct monitor m = {queues, count, which};
	return wait_until(queues[0]->object.cdm, timeout_ms < UINT32_MAX ? timeout_ms : UINT32_MAX, find_event, &m);
}

static bool find_datagram(struct port *p, void *id)
{
	for (struct datagram *g = p->datagrams; g < p->datagrams + p->datagram_count; g++) {
		if (g->used && (g->state != GNI_POST_PENDING || g->cancelled)) {
			*(uint64_t *)id = g->id;
			return true;
		}
	}
	return false;
}

gni_return_t GNI_PostdataProbeWaitById(gni_nic_handle_t nic, uint32_t timeout_ms, uint64_t *id)
{
	REQUIRE(nic && nic->object.magic == NIC, "the handle is null, destroyed or of another kind");
	return wait_until(nic->object.cdm, timeout_ms, find_datagram, id);
}
