// The library's one place for an imported memory monitor. FI_MR_CACHE_MONITOR=disabled turns off a
// monitor that was imported before the first fi_getinfo. One that is imported later turns the caches on.

#include "model.h"

#include <rdma/fi_ext.h>

static struct fid_mem_monitor *imported;
static bool library_started, caches_on;

static int close_monitor(struct fid *fid)
{
	imported = NULL;
	return 0;
}

static int import_monitor(struct fid *cache, struct fid *monitor, uint64_t flags)
{
	static struct fi_ops calls = {.size = sizeof calls, .close = close_monitor};
	if (imported != NULL || has_fault("monitor"))
		return -FI_EBUSY;
	require(monitor->fclass == FI_CLASS_MEM_MONITOR, "what is imported is no monitor");
	imported = container_of(monitor, struct fid_mem_monitor, fid);
	monitor->ops = &calls;
	caches_on = library_started;
	return 0;
}

static int close_cache(struct fid *fid)
{
	return 0;
}

int fi_open(uint32_t version, const char *name, void *attr, size_t attr_len, uint64_t flags, struct fid **fid, void *context)
{
	static struct fi_ops calls = {.size = sizeof calls, .close = close_cache, .bind = import_monitor};
	static struct fid cache = {.fclass = FI_CLASS_MR_CACHE, .ops = &calls};
	require(strcmp(name, "mr_cache") == 0, "the model has no such object");
	*fid = &cache;
	return 0;
}

void start_monitors(void)
{
	require(library_started || imported != NULL || has_fault("monitor"), "Open MPI could import its monitor");
	library_started = true;
}

// has_cache reports whether a domain that opens now has a registration cache.
bool has_cache(void)
{
	return caches_on;
}

// may_cache asks the monitor, as a cache does before it keeps a registration.
bool may_cache(const void *buf, size_t n)
{
	return imported->export_ops->subscribe(imported, buf, n) == 0;
}
