// Endpoints.
#include "model.h"

gni_return_t GNI_EpCreate(gni_nic_handle_t nic, gni_cq_handle_t cq, gni_ep_handle_t *out)
{
	CALL(nic, NIC);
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

gni_return_t GNI_EpUnbind(gni_ep_handle_t ep)
{
	CALL(ep, EP);
	REQUIRE(ep->bound && !ep->datagram, "the endpoint is not bound, or has a datagram");
	if (ep->outstanding || ep->in_debt)
		return GNI_RC_NOT_DONE;
	if (ep->mailbox)
		ep->mailbox->users--;
	port_unmap(ep->port);
	*ep = (struct gni_ep){.object = ep->object, .next = ep->next, .cq = ep->cq};
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpDestroy(gni_ep_handle_t ep)
{
	CALL(ep, EP);
	REQUIRE(!ep->bound && !ep->datagram, "the endpoint is still bound, or has a datagram");
	struct gni_ep **link = &cdm->endpoints;
	while (*link != ep)
		link = &(*link)->next;
	*link = ep->next;
	ep->cq->users--;
	explicit_bzero(ep, sizeof *ep);
	free(ep);
	return GNI_RC_SUCCESS;
}
