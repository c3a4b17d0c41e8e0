//go:build pmix && linux && cgo

#include "binding.h"

#include <stdio.h>
#include <unistd.h>

static pmix_proc_t self;
static bool finalizing; // accessed by gcc's built-in atomics, since gcc 4.8 lacks C11's

static pmix_proc_t peer(pmix_rank_t rank)
{
	pmix_proc_t proc = self;
	proc.rank = rank;
	return proc;
}

static pmix_info_t flag(const char *key, bool value)
{
	pmix_info_t info;
	PMIX_INFO_CONSTRUCT(&info);
	PMIX_INFO_LOAD(&info, key, &value, PMIX_BOOL);
	return info;
}

static pmix_status_t lookup(pmix_rank_t rank, const char *key, bool remote, pmix_data_type_t type, pmix_value_t **value)
{
	pmix_proc_t proc = peer(rank);
	pmix_info_t immediate = flag(PMIX_IMMEDIATE, !remote);
	pmix_status_t status = PMIx_Get(&proc, key, &immediate, 1, value);
	if (status == PMIX_SUCCESS && (*value)->type != type) {
		PMIX_VALUE_RELEASE(*value);
		return PMIX_ERR_TYPE_MISMATCH;
	}
	return status;
}

static pmix_status_t job_number(const char *key, uint32_t *number)
{
	pmix_value_t *value;
	pmix_status_t status = lookup(PMIX_RANK_WILDCARD, key, false, PMIX_UINT32, &value);
	if (status == PMIX_SUCCESS) {
		*number = value->data.uint32;
		PMIX_VALUE_RELEASE(value);
	}
	return status;
}

// launcher_lost runs on the library's thread. The job is over, and no launcher
// is left to end this rank.
static void launcher_lost(size_t id, pmix_status_t status, const pmix_proc_t *source, pmix_info_t info[], size_t ninfo,
			  pmix_info_t results[], size_t nresults, pmix_event_notification_cbfunc_fn_t done, void *data)
{
	if (!__atomic_load_n(&finalizing, __ATOMIC_SEQ_CST)) {
		dprintf(STDERR_FILENO, "weft: rank %u is exiting: the connection to the launcher was lost\n", self.rank);
		_exit(1);
	}
	if (done != NULL)
		done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
}

pmix_status_t weft_pmix_init(uint32_t *rank, uint32_t *size, uint32_t *local_size)
{
	pmix_status_t status = PMIx_Init(&self, NULL, 0);
	if (status != PMIX_SUCCESS)
		return status;
	*rank = self.rank;

	// With no callback this blocks, and returns the handler's number.
	pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
	status = PMIx_Register_event_handler(&lost, 1, NULL, 0, launcher_lost, NULL, NULL);
	if (status < 0)
		return status;

	if (job_number(PMIX_LOCAL_SIZE, local_size) != PMIX_SUCCESS)
		*local_size = 0;
	return job_number(PMIX_JOB_SIZE, size);
}

pmix_status_t weft_pmix_put(const char *key, void *bytes, size_t size)
{
	pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {.bytes = bytes, .size = size}};
	return PMIx_Put(PMIX_GLOBAL, key, &value);
}

pmix_status_t weft_pmix_fence(bool collect)
{
	pmix_status_t status = PMIx_Commit();
	if (status != PMIX_SUCCESS)
		return status;
	pmix_proc_t all = peer(PMIX_RANK_WILDCARD);
	pmix_info_t info = flag(PMIX_COLLECT_DATA, collect);
	return PMIx_Fence(&all, 1, &info, 1);
}

pmix_status_t weft_pmix_get(uint32_t rank, const char *key, bool remote, void **bytes, size_t *size)
{
	pmix_value_t *value;
	pmix_status_t status = lookup(rank, key, remote, PMIX_BYTE_OBJECT, &value);
	if (status == PMIX_SUCCESS) {
		*bytes = value->data.bo.bytes;
		*size = value->data.bo.size;
		value->data.bo = (pmix_byte_object_t){0};
		PMIX_VALUE_RELEASE(value);
	}
	return status;
}

pmix_status_t weft_pmix_finalize(void)
{
	__atomic_store_n(&finalizing, true, __ATOMIC_SEQ_CST);
	return PMIx_Finalize(NULL, 0);
}
