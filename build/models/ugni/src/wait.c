// The blocking calls. Clients make them without the domain's lock, so they read only what the
// port's lock guards or is atomic. They consume nothing, but a probe moves datagrams.
#include "model.h"

// A finder reports whether a wait is over, and needs the port's lock.
typedef bool finder(struct port *p, void *context);

enum { RETRY_MS = 1 }; // how often a waiting probe looks for its datagrams' partners

static struct timespec after(uint32_t milliseconds)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	uint64_t nanoseconds = t.tv_nsec + milliseconds * 1000000ull;
	t.tv_sec += nanoseconds / 1000000000;
	t.tv_nsec = nanoseconds % 1000000000;
	return t;
}

static bool has_passed(const struct timespec *t)
{
	struct timespec now = after(0);
	return now.tv_sec != t->tv_sec ? now.tv_sec > t->tv_sec : now.tv_nsec >= t->tv_nsec;
}

static bool has_calling_datagram(struct port *p)
{
	for (struct datagram *g = p->datagrams; g < p->datagrams + p->datagram_count; g++)
		if (datagram_is_calling(g))
			return true;
	return false;
}

// retry_locked releases the port's lock for one attempt at the domain's datagrams, and pauses if
// one still has no partner.
static void retry_locked(struct gni_cdm *cdm)
{
	port_unlock(cdm->port);
	datagram_retry(cdm);
	port_lock(cdm->port);
	struct timespec next = after(RETRY_MS);
	if (has_calling_datagram(cdm->port))
		port_sleep_locked(cdm->port, &next);
}

static gni_return_t wait_until(struct gni_cdm *cdm, uint32_t timeout_ms, finder *find, void *context, bool retries)
{
	struct timespec deadline = after(timeout_ms);
	// A wait that never times out shows whether its caller can end it.
	bool endless = timeout_ms == UINT32_MAX || cdm->endless_waits;

	struct port *p = cdm->port;
	cdm->waiters++;
	port_lock(p);
	bool found = find(p, context);
	while (!found && (endless || !has_passed(&deadline))) {
		if (retries && has_calling_datagram(p))
			retry_locked(cdm);
		else
			port_sleep_locked(p, endless ? NULL : &deadline);
		found = find(p, context);
	}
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
	return wait_until(queues[0]->object.cdm, timeout_ms < UINT32_MAX ? timeout_ms : UINT32_MAX, find_event, &m, false);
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
	return wait_until(nic->object.cdm, timeout_ms, find_datagram, id, true);
}
