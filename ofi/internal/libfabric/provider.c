//go:build ofi && linux && cgo

#include "binding.h"

// Below version 1.18 of the API, efa does not use its device's RDMA by default. That version
// added nothing to the structures used here, so older headers can ask for it too.
static uint32_t api_version(void)
{
	uint32_t wanted = FI_VERSION(1, 18);
	return fi_version() < wanted ? fi_version() : wanted;
}

int weft_ofi_getinfo(bool atomics, struct fi_info **list)
{
	struct fi_info *hints = fi_allocinfo();
	if (hints == NULL)
		return -FI_ENOMEM;
	hints->caps = FI_MSG | FI_RMA | FI_LOCAL_COMM | FI_REMOTE_COMM | (atomics ? FI_ATOMIC : 0);
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
	int status = fi_getinfo(api_version(), NULL, NULL, 0, hints, list);
	fi_freeinfo(hints);
	return status;
}

const struct fi_pci_attr *weft_ofi_pci(const struct fi_info *info)
{
	if (info->nic == NULL || info->nic->bus_attr == NULL || info->nic->bus_attr->bus_type != FI_BUS_PCI)
		return NULL;
	return &info->nic->bus_attr->attr.pci;
}
