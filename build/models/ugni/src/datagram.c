// Datagrams. A bound one looks for its partner whenever its owner probes, and all the while
// that a thread of its owner's waits in a probe, since the driver needs no call to move it.
#include "model.h"

gni_return_t GNI_EpPostDataWId(gni_ep_handle_t ep, void *sent, uint16_t length, void *received, uint16_t room,
			       uint64_t id)
{
	CALL(ep, EP);
	REQUIRE(!ep->datagram, "the endpoint already has a datagram");
	REQUIRE(length <= GNI_DATAGRAM_MAXSIZE && id != UINT64_MAX, "a datagram of %u bytes with id %#lx", length, id);
	if (fault(cdm, 4))
		return GNI_RC_ERROR_NOMEM;

	struct port *p = cdm->port;
	port_lock(p);
	int i = 0;
	while (i < p->datagram_count && p->datagrams[i].used)
		i++;
	if (i == MAX_DATAGRAMS) {
		port_unlock(p);
		return GNI_RC_ERROR_NOMEM;
	}
	p->datagram_count += i == p->datagram_count;
	ep->datagram = &p->datagrams[i];
	*ep->datagram = (struct datagram){.used = true, .id = id, .bound = ep->bound, .peer = ep->peer, .length = length};
	if (length)
		memcpy(ep->datagram->data, sent, length);
	// UCX posts one to its own domain only to cancel it, so here that meets no partner.
	if (ep->bound && ep->peer != cdm->instance) {
		ep->datagram->route = ep->port;
		port_signal_locked(p);
	}
	port_unlock(p);

	ep->datagram_id = id;
	ep->datagram_source = sent;
	ep->datagram_buffer = received;
	ep->datagram_room = room;
	return GNI_RC_SUCCESS;
}

static void answer(struct datagram *to, const struct datagram *from, uint32_t address, uint32_t instance)
{
	memcpy(to->answer, from->data, from->length);
	to->answer_length = from->length;
	to->peer_address = address;
	to->peer = instance;
	to->state = GNI_POST_COMPLETED;
}

// partner picks the first or the last when both a bound datagram and a wildcard would do.
static struct datagram *partner(struct gni_cdm *cdm, struct port *p, bool last)
{
	struct datagram *found = NULL;
	for (struct datagram *g = p->datagrams; g < p->datagrams + p->datagram_count; g++)
		if (g->used && g->state == GNI_POST_PENDING && (!g->bound || g->peer == cdm->instance))
			if (!found || last)
				found = g;
	return found;
}

// datagram_is_calling reports whether a datagram looks for a partner. It needs the port's lock.
bool datagram_is_calling(const struct datagram *g)
{
	return g->used && g->route && g->state == GNI_POST_PENDING;
}

// exchange may run beside any call on the domain.
static void exchange(struct gni_cdm *cdm, struct datagram *ours, bool times_out, bool last)
{
	pthread_mutex_lock(&cdm->routes);
	port_lock(cdm->port);
	struct port *route = datagram_is_calling(ours) ? ours->route : NULL;
	uint32_t peer = ours->peer;
	port_unlock(cdm->port);

	// Two ports are locked in the order of their instance ids.
	bool ours_first = cdm->instance < peer;
	if (ours_first)
		port_lock(cdm->port);
	bool there = port_enter(route);
	if (!ours_first)
		port_lock(cdm->port);

	struct datagram *theirs;
	if (ours->used && ours->state == GNI_POST_PENDING && times_out) {
		ours->state = GNI_POST_TIMEOUT;
		port_signal_locked(cdm->port);
	} else if (there && datagram_is_calling(ours) && ours->route == route && (theirs = partner(cdm, route, last))) {
		answer(ours, theirs, route->pid, peer);
		answer(theirs, ours, cdm->port->pid, cdm->instance);
		port_signal_locked(route);
		port_signal_locked(cdm->port);
	}
	if (there)
		port_unlock(route);
	port_unlock(cdm->port);
	pthread_mutex_unlock(&cdm->routes);
}

// datagram_retry has each bound datagram look for its partner once.
void datagram_retry(struct gni_cdm *cdm)
{
	port_lock(cdm->port);
	int count = cdm->port->datagram_count;
	port_unlock(cdm->port);
	for (int i = 0; i < count; i++)
		exchange(cdm, &cdm->port->datagrams[i], false, i % 2);
}

// datagram_abandon cancels the datagram of an endpoint that is being destroyed. A waiting probe
// reports it from then on, which is how UCX ends its thread.
void datagram_abandon(struct gni_ep *ep)
{
	struct port *p = ep->object.cdm->port;
	port_lock(p);
	ep->datagram->state = GNI_POST_TERMINATED;
	port_signal_locked(p);
	port_unlock(p);
}

// state_of also counts down a cancellation, which takes a while.
static gni_post_state_t state_of(struct gni_cdm *cdm, struct gni_ep *ep)
{
	port_lock(cdm->port);
	if (ep->cancelling && --ep->cancelling == 0 && ep->datagram->state == GNI_POST_PENDING)
		ep->datagram->state = GNI_POST_TERMINATED;
	gni_post_state_t state = ep->datagram->state;
	port_unlock(cdm->port);
	return state;
}

gni_return_t GNI_PostDataProbeById(gni_nic_handle_t nic, uint64_t *id)
{
	CALL(nic, NIC);
	for (struct gni_ep *ep = cdm->endpoints; ep; ep = ep->next) {
		if (!ep->datagram || fault(cdm, 2))
			continue;
		if (state_of(cdm, ep) != GNI_POST_PENDING) {
			*id = ep->datagram_id;
			return GNI_RC_SUCCESS;
		}
		if (ep->bound && ep->peer != cdm->instance) {
			bool times_out = fault(cdm, 8);
			exchange(cdm, ep->datagram, times_out, draw(cdm, 2));
		}
	}
	return GNI_RC_NO_MATCH;
}

// drop_locked needs the lock of the port that holds the datagram.
static void drop_locked(struct gni_ep *ep)
{
	ep->datagram->used = false;
	ep->datagram = NULL;
	ep->cancelling = 0;
}

gni_return_t GNI_EpPostDataTestById(gni_ep_handle_t ep, uint64_t id, gni_post_state_t *state, uint32_t *address,
				    uint32_t *instance)
{
	CALL(ep, EP);
	struct datagram *g = ep->datagram;
	if (!g || ep->datagram_id != id)
		return GNI_RC_NO_MATCH;
	if ((*state = state_of(cdm, ep)) == GNI_POST_PENDING)
		return GNI_RC_SUCCESS;
	REQUIRE(!memcmp(ep->datagram_source, g->data, g->length), "the datagram changed while it was posted");
	if (*state == GNI_POST_COMPLETED) {
		REQUIRE(g->answer_length <= ep->datagram_room, "no room for a datagram of %u bytes", g->answer_length);
		memcpy(ep->datagram_buffer, g->answer, g->answer_length);
		*address = g->peer_address;
		*instance = g->peer;
	}
	port_lock(cdm->port);
	drop_locked(ep);
	port_unlock(cdm->port);
	return GNI_RC_SUCCESS;
}

// An unmatched wildcard goes at once, and no probe reports it. The fault stands
// for one that a peer has begun to match, which ends as a bound datagram does.
gni_return_t GNI_EpPostDataCancelById(gni_ep_handle_t ep, uint64_t id)
{
	CALL(ep, EP);
	if (!ep->datagram || ep->datagram_id != id)
		return GNI_RC_NO_MATCH;
	if (ep->cancelling)
		return GNI_RC_SUCCESS;
	port_lock(cdm->port);
	if (!ep->bound && ep->datagram->state == GNI_POST_PENDING && !fault(cdm, 2)) {
		drop_locked(ep);
	} else {
		ep->cancelling = 3;
		ep->datagram->cancelled = true;
		port_signal_locked(cdm->port);
	}
	port_unlock(cdm->port);
	return GNI_RC_SUCCESS;
}
