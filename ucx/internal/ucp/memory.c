//go:build ucx && linux && cgo

#include "binding.h"

// Memory that UCX allocates itself is memory that peers on the host can map.
ucs_status_t weft_alloc(struct weft_log *log, struct weft_worker *w, size_t n, struct weft_memory *m)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
		.length = n,
		.flags = UCP_MEM_MAP_ALLOCATE,
	};
	ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
	ucp_mem_h handle = NULL;
	weft_capture_log(log);
	sigset_t signals;
	weft_block_sigxfsz(&signals);
	ucs_status_t status = ucp_mem_map(w->context, &params, &handle);
	weft_discard_sigxfsz(&signals);
	if (status == UCS_OK) {
		status = ucp_mem_query(handle, &attr);
		if (status == UCS_OK)
			status = ucp_rkey_pack(w->context, handle, &m->key, &m->key_length);
		if (status != UCS_OK)
			ucp_mem_unmap(w->context, handle);
	}
	weft_capture_log(NULL);
	m->memh = (uintptr_t)handle;
	m->bytes = attr.address;
	return status;
}

ucs_status_t weft_register(struct weft_log *log, struct weft_worker *w, char *buf, size_t n, uintptr_t *memh)
{
	ucp_mem_map_params_t params = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
			      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
		.address = buf,
		.length = n,
		.memory_type = UCS_MEMORY_TYPE_HOST,
	};
	ucp_mem_h handle = NULL;
	weft_capture_log(log);
	ucs_status_t status = ucp_mem_map(w->context, &params, &handle);
	weft_capture_log(NULL);
	*memh = (uintptr_t)handle;
	return status;
}

// This also frees what weft_alloc has made. If it fails, UCX has logged why, and there is no remedy.
void weft_deregister(struct weft_worker *w, uintptr_t memh)
{
	ucp_mem_unmap(w->context, (ucp_mem_h)memh);
}

ucs_status_t weft_unpack_key(struct weft_log *log, uintptr_t ep, const char *key, uintptr_t *rkey)
{
	ucp_rkey_h handle = NULL;
	weft_capture_log(log);
	ucs_status_t status = ucp_ep_rkey_unpack((ucp_ep_h)ep, key, &handle);
	weft_capture_log(NULL);
	*rkey = (uintptr_t)handle;
	return status;
}

void weft_destroy_key(uintptr_t rkey)
{
	ucp_rkey_destroy((ucp_rkey_h)rkey);
}
