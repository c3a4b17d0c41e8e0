// Datagrams. A bound one looks for its partner whenever its owner probes.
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
	memcpy(ep->datagram->data, sent, length);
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

// partner picks at random when both a bound datagram and a wildcard would do.
static struct datagram *partner(struct gni_cdm *cdm, struct port *p)
{
	struct datagram *found = NULL;
	for (struct datagram *g = p->datagrams; g < p->datagrams + p->datagram_count; g++)
		if (g->used && g->state == GNI_POST_PENDING && (!g->bound || g->peer == cdm->instance))
			if (!found || draw(cdm, 2))
				found = g;
	return found;
}

static void exchange(struct gni_cdm *cdm, struct gni_ep *ep)
{
	// Two ports are locked in the order of their instance ids.
	bool ours_first = cdm->instance < ep->peer;
	if (ours_first)
		port_lock(cdm->port);
	bool there = port_enter(ep->port);
	if (!ours_first)
		port_lock(cdm->port);

	struct datagram *ours = ep->datagram, *theirs;
	if (ours->state == GNI_POST_PENDING) {
		if (fault(cdm, 8)) {
			ours->state = GNI_POST_TIMEOUT;
		} else if (there && (theirs = partner(cdm, ep->port))) {
			answer(ours, theirs, ep->port->pid, ep->peer);
			answer(theirs, ours, cdm->port->pid, cdm->instance);
			port_signal_locked(ep->port);
		}
		if (ours->state != GNI_POST_PENDING)
			port_signal_locked(cdm->port);
	}
	if (there)
		port_unlock(ep->port);
	port_unlock(cdm->port);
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
		// UCX posts one to its own domain only to cancel it, so here that meets no partner.
		if (ep->bound && ep->peer != cdm->instance)
			exchange(cdm, ep);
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
