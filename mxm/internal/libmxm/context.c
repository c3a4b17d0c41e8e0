//go:build mxm && linux && cgo

#include <limits.h>

#include "binding.h"

#define TRY(f, ...)                          \
	do {                                     \
		mxm_error_t status = f(__VA_ARGS__); \
		if (status != MXM_OK) {              \
			c->failed = #f;                  \
			return status;                   \
		}                                    \
	} while (0)

// The transports, as bits of a set.
enum {
	SELF = 1 << MXM_TL_SELF,
	SHM = 1 << MXM_TL_SHM,
	RC = 1 << MXM_TL_RC,
	DC = 1 << MXM_TL_DC,
	UD = 1 << MXM_TL_UD,
};

// Returns the first of rc, dc and ud that is in the set, or zero.
static unsigned preferred_network(unsigned transports)
{
	if (transports & RC)
		return RC;
	if (transports & DC)
		return DC;
	return transports & UD;
}

// After a failure too, weft_mxm_close frees what it has made.
int weft_mxm_open(struct weft_mxm_context *c)
{
	TRY(mxm_config_read_opts, &c->options, &c->endpoint_options, "WEFT", NULL, 0);

	// Signals are Go's, a goroutine moves between threads, and a cache of
	// registrations would never hear that Go has released a page.
	c->options->async_mode = MXM_ASYNC_MODE_THREAD;
	c->options->is_thread_single = 0;
	c->options->mem.on_demand_map = 0;
	TRY(mxm_init, c->options, &c->mxm);

	// Nothing says what becomes of a message whose queue does not exist yet.
	for (int id = 0; id < WEFT_MXM_QUEUES; id++)
		TRY(mxm_mq_create, c->mxm, id, &c->queues[id]);

	TRY(mxm_ep_create, c->mxm, c->endpoint_options, &c->endpoints[WEFT_MXM_MESSAGES]);
	c->transports = c->endpoint_options->tl_bitmap;

	// One-sided access has an endpoint with a single network transport, as in
	// Open MPI's OpenSHMEM. The adapter's atomics, which rc and dc use, are not
	// atomic against the processor's, which ud, self and shm use. With no limit
	// on queue pairs, rc can reach every peer.
	c->access_transport = preferred_network(c->transports);
	if (c->access_transport != 0) {
		c->endpoint_options->tl_bitmap &= ~(SELF | SHM | RC | DC | UD);
		c->endpoint_options->tl_bitmap |= c->access_transport;
		c->endpoint_options->rc.cib.qp_limit = UINT_MAX;
		TRY(mxm_ep_create, c->mxm, c->endpoint_options, &c->endpoints[WEFT_MXM_ACCESSES]);
	}
	return MXM_OK;
}

int weft_mxm_connect(struct weft_mxm_context *c, int endpoint, char *address, uintptr_t *conn)
{
	mxm_conn_h made = NULL;
	mxm_error_t status = mxm_ep_connect(c->endpoints[endpoint], address, &made);
	*conn = (uintptr_t)made;
	return status;
}

int weft_mxm_disconnect(uintptr_t conn)
{
	return mxm_ep_disconnect((mxm_conn_h)conn);
}

void weft_mxm_close(struct weft_mxm_context *c)
{
	for (int i = 0; i < WEFT_MXM_ENDPOINTS; i++)
		if (c->endpoints[i] != NULL)
			mxm_ep_destroy(c->endpoints[i]);
	for (int id = 0; id < WEFT_MXM_QUEUES && c->queues[id] != NULL; id++)
		mxm_mq_destroy(c->queues[id]);
	if (c->mxm != NULL)
		mxm_cleanup(c->mxm);
	if (c->endpoint_options != NULL)
		mxm_config_free_ep_opts(c->endpoint_options);
	if (c->options != NULL)
		mxm_config_free_context_opts(c->options);
}

int weft_mxm_map(struct weft_mxm_context *c, char *memory, size_t length, mxm_mem_key_t *key)
{
	void *address = memory;
	size_t mapped = length;
	mxm_error_t status = mxm_mem_map(c->mxm, &address, &mapped, 0, NULL, 0);
	if (status != MXM_OK)
		return status;
	status = mxm_mem_get_key(c->mxm, memory, key);
	if (status != MXM_OK)
		mxm_mem_unmap(c->mxm, memory, length, 0);
	return status;
}
