// Endpoints.
#include "model.h"

gni_return_t GNI_EpCreate(gni_nic_handle_t nic, gni_cq_handle_t cq, gni_ep_handle_t *out)
{
	CALL(nic, NIC);
	if (cq) // an endpoint for datagrams alone needs none
		queue_assign(cq, cdm, LOCAL);
	struct gni_ep *ep = allocate(sizeof *ep);
	ep->object = (struct object){EP, cdm};
	ep->cq = cq;
	ep->next = cdm->endpoints;
	cdm->endpoints = *out = ep;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpBind(gni_ep_handle_t ep, uint32_t address, uint32_t instance)
{
	CALL(ep, EP);
	REQUIRE(!ep->bound && !ep->datagram, "the endpoint is bound, or has a datagram");
	if (fault(cdm, 3))
		return GNI_RC_ERROR_RESOURCE;
	ep->bound = true;
	ep->peer = ep->local_event = instance;
	ep->remote_event = cdm->instance;
	ep->port = port_map(address, instance);
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpSetEventData(gni_ep_handle_t ep, uint32_t local, uint32_t remote)
{
	CALL(ep, EP);
	REQUIRE(ep->bound, "binding would reset the event data");
	ep->local_event = local;
	ep->remote_event = remote;
	return GNI_RC_SUCCESS;
}

static void release_peer(struct gni_cdm *cdm, struct gni_ep *ep)
{
	if (ep->mailbox)
		ep->mailbox->users--;
	pthread_mutex_lock(&cdm->routes);
	port_unmap(ep->port);
	pthread_mutex_unlock(&cdm->routes);
}

gni_return_t GNI_EpUnbind(gni_ep_handle_t ep)
{
	CALL(ep, EP);
	REQUIRE(ep->bound && !ep->datagram, "the endpoint is not bound, or has a datagram");
	if (ep->outstanding || ep->in_debt)
		return GNI_RC_NOT_DONE;
	release_peer(cdm, ep);
	*ep = (struct gni_ep){.object = ep->object, .next = ep->next, .cq = ep->cq};
	return GNI_RC_SUCCESS;
}

// An idle endpoint need not be unbound first, and UCX never unbinds one.
gni_return_t GNI_EpDestroy(gni_ep_handle_t ep)
{
	CALL(ep, EP);
	REQUIRE(!ep->outstanding, "the endpoint is still busy");
	if (ep->in_debt)
		message_return_credits(ep->cq);
	if (ep->datagram)
		datagram_abandon(ep);
	release_peer(cdm, ep);
	struct gni_ep **link = &cdm->endpoints;
	while (*link != ep)
		link = &(*link)->next;
	*link = ep->next;
	if (ep->cq)
		ep->cq->users--;
	explicit_bzero(ep, sizeof *ep);
	free(ep);
	return GNI_RC_SUCCESS;
}
