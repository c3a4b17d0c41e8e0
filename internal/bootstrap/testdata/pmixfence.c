// For LD_PRELOAD: prints whether each of a rank's fences collects data, and passes it on.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pmix.h>
#include <stdio.h>

pmix_status_t PMIx_Fence(const pmix_proc_t procs[], size_t nprocs, const pmix_info_t info[], size_t ninfo)
{
	bool collects = false;
	for (size_t i = 0; i < ninfo; i++)
		collects |= PMIX_CHECK_KEY(&info[i], PMIX_COLLECT_DATA) && PMIX_INFO_TRUE(&info[i]);
	dprintf(1, "%s\n", collects ? "a fence collects" : "a fence only waits");

	__typeof__(PMIx_Fence) *next = dlsym(RTLD_NEXT, "PMIx_Fence");
	return next(procs, nprocs, info, ninfo);
}
