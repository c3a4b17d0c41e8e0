// Options and names. The real defaults are not known, so these are the worst for Go.

#include "model.h"

struct options {
	mxm_context_opts_t visible;
	int users; // contexts
};

void use_options(mxm_context_opts_t *options, int change)
{
	((struct options *)options)->users += change;
}

static bool parse_transports(const char *list, unsigned *bitmap)
{
	static const char *const names[] = {"self", "shm", "rc", "dc", "ud"};
	for (*bitmap = 0; *list != '\0'; list += *list == ',') {
		size_t n = strcspn(list, ","), id = 0;
		while (id <= MXM_TL_UD && (strlen(names[id]) != n || strncmp(names[id], list, n) != 0))
			id++;
		if (id > MXM_TL_UD)
			return false;
		*bitmap |= 1u << id;
		list += n;
	}
	return true;
}

mxm_error_t mxm_config_read_opts(mxm_context_opts_t **context, mxm_ep_opts_t **endpoint, const char *prefix,
                                 const char *file, unsigned flags)
{
	(void)prefix;
	REQUIRE(file == NULL && flags == 0, "mxm_config_read_opts with reserved arguments");
	const char *list = getenv("MXM_TLS");
	unsigned transports;
	if (!parse_transports(list != NULL ? list : "self,shm,ud", &transports))
		return MXM_ERR_INVALID_PARAM;
	*context = allocate(sizeof(struct options));
	**context = (mxm_context_opts_t){.async_mode = MXM_ASYNC_MODE_SIGNAL, .mem = {1}, .is_thread_single = 1};
	*endpoint = allocate(sizeof **endpoint);
	**endpoint = (mxm_ep_opts_t){.tl_bitmap = transports, .rc.cib.qp_limit = 64};
	return MXM_OK;
}

void mxm_config_free_context_opts(mxm_context_opts_t *options)
{
	REQUIRE(((struct options *)options)->users == 0, "options freed before mxm_cleanup");
	free(options);
}

void mxm_config_free_ep_opts(mxm_ep_opts_t *options)
{
	free(options);
}

unsigned long mxm_get_version(void)
{
	return MXM_API;
}

const char *mxm_get_version_string(void)
{
	return "3.6 (Weft's model, not the real library)";
}

const char *mxm_error_string(mxm_error_t error)
{
	switch (error) {
	case MXM_OK: return "success";
	case MXM_ERR_IO_ERROR: return "input or output failed";
	case MXM_ERR_NO_MEMORY: return "no memory";
	case MXM_ERR_INVALID_PARAM: return "invalid parameter";
	case MXM_ERR_UNREACHABLE: return "unreachable";
	case MXM_ERR_MESSAGE_TRUNCATED: return "truncated";
	case MXM_ERR_NO_DEVICE: return "no device";
	case MXM_ERR_CANCELED: return "cancelled";
	case MXM_ERR_TIMED_OUT: return "timed out";
	default: return "another error";
	}
}
