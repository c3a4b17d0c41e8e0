//go:build ucx && linux && cgo

#define _GNU_SOURCE
#include "binding.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucm/api/ucm.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>

// Unless this is set, an endpoint that handles errors may not use shared memory.
#define SHARED_MEMORY_SETTING "UCX_MM_ERROR_HANDLING"

static __thread struct weft_log *captured;
static __thread bool captured_only;

// weft_capture_log copies this thread's warnings and errors to log, until it is
// called with NULL. If quiet, UCX does not print them as well.
void weft_capture_log(struct weft_log *log, bool quiet)
{
	captured = log;
	captured_only = quiet;
}

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
				const ucs_log_component_config_t *config, const char *format, va_list args)
{
	if (captured == NULL || (level != UCS_LOG_LEVEL_WARN && level != UCS_LOG_LEVEL_ERROR))
		return UCS_LOG_FUNC_RC_CONTINUE;
	char message[sizeof captured->text];
	vsnprintf(message, sizeof message, format, args);
	if (strstr(message, "variable: " SHARED_MEMORY_SETTING) != NULL)
		return UCS_LOG_FUNC_RC_STOP; // it is "unused" when shared memory is off, but the user did not set it
	size_t used = strlen(captured->text);
	snprintf(captured->text + used, sizeof captured->text - used, "%s%s", used ? "; " : "", message);
	return captured_only ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

// This runs after libucs has loaded and before the Go runtime starts, when
// there is one thread. The priority puts it ahead of package native's.
__attribute__((constructor(200))) static void prepare_library(void)
{
	// Unlike native, UCX knows what was there before it, such as nohup's
	// SIG_IGN. It also no longer tries to put that back later, over Go's.
	static const int taken[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGHUP};
	struct weft_log ignored = {0};
	ucs_log_push_handler(on_log);
	weft_capture_log(&ignored, true); // it warns of any that it did not take
	for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
		ucs_debug_disable_signal(taken[i]);
	weft_capture_log(NULL, false);

	// Go returns pages to the kernel without libc, where UCX's hooks are, so a
	// cached registration could outlive its pages. With no memory events, no
	// transport can make such a cache.
	ucm_global_opts.enable_events = 0;

	setenv(SHARED_MEMORY_SETTING, "y", 0);
}

// UCP has no other way to read a setting, or to list the transports.
static char *account_of(const ucp_config_t *config, ucp_context_h context)
{
	char *text = NULL;
	size_t length;
	FILE *stream = open_memstream(&text, &length);
	if (stream != NULL) {
		ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG);
		ucp_context_print_info(context, stream);
		fclose(stream);
	}
	return text;
}

// weft_init makes w's context. The counts are hints, and zero if unknown.
ucs_status_t weft_init(struct weft_log *log, int ranks, int local_ranks, struct weft_worker *w)
{
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES | (ranks ? UCP_PARAM_FIELD_ESTIMATED_NUM_EPS : 0) |
			      (local_ranks ? UCP_PARAM_FIELD_ESTIMATED_NUM_PPN : 0),
		.features = UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64 |
			    UCP_FEATURE_WAKEUP,
		.estimated_num_eps = ranks,
		.estimated_num_ppn = local_ranks,
	};
	weft_capture_log(log, false);
	ucp_config_t *config;
	ucs_status_t status = ucp_config_read(NULL, NULL, &config);
	if (status == UCS_OK) {
		status = ucp_config_modify(config, "RCACHE_ENABLE", "n");
		if (status == UCS_OK)
			status = ucp_init(&params, config, &w->context);
		if (status == UCS_OK)
			w->account = account_of(config, w->context);
		ucp_config_release(config);
	}
	weft_capture_log(NULL, false);
	return status;
}
