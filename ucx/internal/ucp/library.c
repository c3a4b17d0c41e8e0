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
#include <unistd.h>

// Our defaults for UCX's transports, which only the environment can set alike in
// all versions.
static const struct own_setting {
	const char *name, *value;
	unsigned last_minor; // of the versions 1.x that need it; zero if all do
	bool verbs;          // it is only for a host that has a verbs device
} own_settings[] = {
	// Without these, an endpoint that handles errors may use neither shared memory nor
	// copying between processes. They tell UCX that a dead peer will be noticed, and that a
	// buffer can be taken back. Package ucx does both through its liveness connections.
	{"UCX_MM_ERROR_HANDLING", "y"},
	{"UCX_CMA_MEMORY_INVALIDATE", "y"},

	// If a peer dies between a blocking connect and the first send, UCX frees an
	// endpoint that is in use. A connect to a silent host would also block the rank.
	{"UCX_TCP_CONN_NB", "y"},

	// A zero-copy send to a peer that has died completes twice, which is fatal
	// in a build with assertions, as Debian's is. So TCP copies, in pieces as
	// large as it would have sent.
	{"UCX_TCP_MAX_IOV", "0", .last_minor = 13},
	{"UCX_TCP_TX_SEG_SIZE", "64k", .last_minor = 13},

	// With its cache off, UCX expects to register every buffer afresh, and would rather copy
	// gigabytes. But it is handed buffers from 16 KiB already registered: see registerFrom. The
	// fixed cost, which is about that of copying so much, keeps it from registering shorter ones.
	{"UCX_IB_MEM_REG_GROWTH", "0", .verbs = true},
	{"UCX_IB_MEM_REG_OVERHEAD", "4us", .verbs = true},
	{"UCX_RNDV_THRESH", "16k", .verbs = true},

	// The next choice after UCX's cache is on-demand paging, where the adapter takes page faults.
	{"UCX_IB_REG_METHODS", "direct", .last_minor = 15, .verbs = true},

	// UCX would give up on a peer that is stopped for 30 s, as in a debugger. This is a year.
	{"UCX_UD_TIMEOUT", "525600m", .verbs = true},

	// Keepalive gives an endpoint a ud lane, on which its request to connect then waits. A build with
	// assertions aborts if the endpoint is closed meanwhile. The liveness connections do that job.
	{"UCX_KEEPALIVE_INTERVAL", "inf", .last_minor = 13, .verbs = true},
};
enum { OWN_SETTINGS = sizeof own_settings / sizeof *own_settings };

static __thread struct weft_log *captured;

// weft_capture_log diverts this thread's warnings and errors to log, until it is
// called with NULL. UCX would print them on the program's standard output.
void weft_capture_log(struct weft_log *log)
{
	captured = log;
}

// UCX warns of settings for transports that are off. That is no news to a user
// who made none of them.
static bool concerns_only_own_settings(const char *message)
{
	if (strstr(message, "unused env") == NULL)
		return false;
	int others = -1; // it also names the setting that silences it
	for (const char *name = message; (name = strstr(name, "UCX_")) != NULL; name++)
		others++;
	for (int i = 0; i < OWN_SETTINGS; i++)
		others -= strstr(message, own_settings[i].name) != NULL;
	return others == 0;
}

static ucs_log_func_rc_t on_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
				const ucs_log_component_config_t *config, const char *format, va_list args)
{
	if (captured == NULL || (level != UCS_LOG_LEVEL_WARN && level != UCS_LOG_LEVEL_ERROR))
		return UCS_LOG_FUNC_RC_CONTINUE;
	char message[sizeof captured->text];
	vsnprintf(message, sizeof message, format, args);
	if (concerns_only_own_settings(message))
		return UCS_LOG_FUNC_RC_STOP;
	size_t used = strlen(captured->text);
	snprintf(captured->text + used, sizeof captured->text - used, "%s%s", used ? "; " : "", message);
	return UCS_LOG_FUNC_RC_STOP;
}

static bool applies(const struct own_setting *setting)
{
	unsigned major, minor, release;
	ucp_get_version(&major, &minor, &release);
	if (setting->last_minor != 0 && (major > 1 || minor > setting->last_minor))
		return false;
	return !setting->verbs || access("/dev/infiniband", F_OK) == 0;
}

// This runs after libucs has loaded and before the Go runtime starts, when
// there is one thread. The priority puts it ahead of package cgosupport's.
__attribute__((constructor(200))) static void prepare_library(void)
{
	// UCX removes its own signal handlers here. Unlike cgosupport, it knows which actions they
	// replaced, such as nohup's SIG_IGN. It then also does not restore those later, over Go's.
	static const int taken[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGHUP};
	struct weft_log ignored = {0};
	ucs_log_push_handler(on_log);
	weft_capture_log(&ignored); // UCX warns of any signal that it had not taken
	for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
		ucs_debug_disable_signal(taken[i]);
	weft_capture_log(NULL);

	// Go returns pages to the kernel without libc, where UCX's hooks are, so a
	// cached registration could outlive its pages. With no memory events, no
	// transport can make such a cache.
	ucm_global_opts.enable_events = 0;

	for (int i = 0; i < OWN_SETTINGS; i++)
		if (applies(&own_settings[i]))
			setenv(own_settings[i].name, own_settings[i].value, 0);
}

// UCP has no other way to read a setting, or to list the transports.
static char *context_info(const ucp_config_t *config, ucp_context_h context)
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
	weft_capture_log(log);
	ucp_config_t *config;
	ucs_status_t status = ucp_config_read(NULL, NULL, &config);
	if (status == UCS_OK) {
		status = ucp_config_modify(config, "RCACHE_ENABLE", "n");
		if (status == UCS_OK)
			status = ucp_config_modify(config, "TM_THRESH", "inf"); // see weft_cancel
		if (status == UCS_OK)
			status = ucp_init(&params, config, &w->context);
		if (status == UCS_OK)
			w->info = context_info(config, w->context);
		ucp_config_release(config);
	}
	weft_capture_log(NULL);
	return status;
}
