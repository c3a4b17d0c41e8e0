//go:build ofi && linux && cgo

#include "binding.h"

// weft_ofi_register takes in r->key the key to ask for, which a provider that makes its own ignores.
int weft_ofi_register(struct weft_ofi_endpoint *e, uintptr_t buf, size_t n, uint64_t access, struct weft_ofi_region *r)
{
	struct fid_mr *mr;
	if (access & FI_RECV) // only slots have that right, and they outlast the domain
		weft_ofi_allow_caching(buf, n);
	int status = fi_mr_reg(e->domain, (void *)buf, n, access, 0, r->key, 0, &mr, NULL);
	weft_ofi_allow_caching(0, 0);
	if (status != 0)
		return status;
	if (e->info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
		status = fi_mr_bind(mr, &e->ep->fid, 0);
		if (status == 0)
			status = fi_mr_enable(mr);
	}
	if (status != 0) {
		fi_close(&mr->fid);
		return status;
	}
	// The key is valid only once the region is enabled.
	*r = (struct weft_ofi_region){.fid = (uintptr_t)&mr->fid, .desc = (uintptr_t)fi_mr_desc(mr), .key = fi_mr_key(mr)};
	return 0;
}
