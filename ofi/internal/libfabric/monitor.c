//go:build ofi && linux && cgo

// A provider's registration cache is on if the library has a memory monitor, which tells it of
// released pages. No monitor sees Go release them. So this one allows the cache only memory that
// outlasts the domain, and has nothing to tell. A cache registers all else anew each time.

#include "binding.h"

#if FI_MAJOR_VERSION > 1 || FI_MINOR_VERSION >= 14

#include <rdma/fi_ext.h>

// The memory that this thread is registering, if that outlasts the domain.
static __thread uintptr_t lasting_start, lasting_end;

void weft_ofi_allow_caching(uintptr_t buf, size_t n)
{
	lasting_start = buf;
	lasting_end = buf + n;
}

// The provider may have widened the range, to pages that are not ours.
static int subscribe(struct fid_mem_monitor *monitor, const void *buf, size_t n)
{
	bool lasts = (uintptr_t)buf >= lasting_start && (uintptr_t)buf + n <= lasting_end;
	return lasts ? 0 : -FI_EOPNOTSUPP;
}

static void unsubscribe(struct fid_mem_monitor *monitor, const void *buf, size_t n)
{
}

static bool valid(struct fid_mem_monitor *monitor, const void *buf, size_t n)
{
	return true;
}

static int start(struct fid_mem_monitor *monitor)
{
	return 0;
}

static void stop(struct fid_mem_monitor *monitor)
{
}

static struct fi_ops_mem_monitor calls = {
	.size = sizeof calls, .start = start, .stop = stop, .subscribe = subscribe, .unsubscribe = unsubscribe, .valid = valid,
};
static struct fid_mem_monitor monitor = {.fid = {.fclass = FI_CLASS_MEM_MONITOR}, .export_ops = &calls};

// weft_ofi_import_monitor makes this the monitor of the domains that open later. The library takes
// only one, so a second call withdraws it first.
int weft_ofi_import_monitor(void)
{
	struct fid *cache;
	int status = fi_open(FI_VERSION(1, 13), "mr_cache", NULL, 0, 0, &cache, NULL);
	if (status != 0)
		return status;
	if (monitor.fid.ops != NULL)
		fi_close(&monitor.fid);
	status = fi_import_fid(cache, &monitor.fid, 0);
	fi_close(cache);
	return status;
}

#else // Open MPI imports no monitor into these versions either.

void weft_ofi_allow_caching(uintptr_t buf, size_t n)
{
}

int weft_ofi_import_monitor(void)
{
	return -FI_ENOSYS;
}

#endif
