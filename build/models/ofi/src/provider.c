// The profiles, and the two functions by which a program finds one.

#include "model.h"

#include <dlfcn.h>
#include <stdio.h>

static const struct profile profiles[] = {
	{
		.name = "cxi", .provider = "cxi", .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
		.key_size = 8, .max_regions = 100, .wait_fd = FI_VERSION(2, 1), .setting = "FI_CXI_RX_MATCH_MODE",
	},
	{
		.name = "cxi-own-keys", .provider = "cxi", .mr_mode = FI_MR_ENDPOINT | FI_MR_ALLOCATED,
		.key_size = 4, .max_regions = 100, .wait_fd = FI_VERSION(2, 1), .setting = "FI_CXI_RX_MATCH_MODE",
	},
	{
		.name = "efa", .provider = "efa", .mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY,
		.key_size = 8, .wait_fd = NO_VERSION, .reorders = true, .hides_errors = true,
		.setting = "FI_EFA_MR_CACHE_ENABLE", .value = "0",
	},
	{
		.name = "opx", .provider = "opx", .mode = FI_CONTEXT2,
		.key_size = 8, .takes_signals = true, .setting = "FI_OPX_UUID",
	},
};

enum { DOMAINS = 2 };

const struct profile *profile;
struct fi_info *real_info; // of tcp;ofi_rxm on loopback

// The real library calls these functions too, for the provider under rxm.
static __thread bool in_library;

void require(bool ok, const char *breach)
{
	if (!ok) {
		fprintf(stderr, "libfabric model: %s\n", breach);
		abort();
	}
}

static bool is_set(const char *name, const char *value)
{
	return getenv(name) != NULL && (value == NULL || strcmp(getenv(name), value) == 0);
}

bool is_provider(const char *name)
{
	return strcmp(profile->provider, name) == 0;
}

bool has_fault(const char *name)
{
	return is_set("WEFTTEST_OFI_FAULT", name);
}

static void replace(char **text, const char *with)
{
	free(*text);
	*text = strdup(with);
}

static struct fi_info *describe(int number)
{
	struct fi_info *info = fi_dupinfo(real_info);
	char domain[16];
	snprintf(domain, sizeof domain, "%s%d", profile->provider, number);
	replace(&info->domain_attr->name, domain);
	replace(&info->fabric_attr->name, profile->provider);
	replace(&info->fabric_attr->prov_name, profile->provider);
	info->mode = profile->mode;
	info->domain_attr->mr_mode = profile->mr_mode;
	info->domain_attr->mr_key_size = profile->key_size;
	info->domain_attr->mr_cnt = profile->max_regions;
	info->ep_attr->max_msg_size = MAX_MESSAGE;
	return info;
}

// fi_getinfo lists the model's domains after the real providers, so that the first is not the best.
int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
	       struct fi_info **list)
{
	typeof(fi_getinfo) *real = dlsym(RTLD_NEXT, "fi_getinfo");
	if (in_library || hints == NULL || hints->ep_attr->type != FI_EP_RDM)
		return real(version, node, service, flags, hints, list);
	for (size_t i = 0; profile == NULL && i < sizeof profiles / sizeof *profiles; i++)
		if (is_set("WEFTTEST_OFI_MODEL", profiles[i].name))
			profile = &profiles[i];
	require(profile != NULL, "WEFTTEST_OFI_MODEL names no model");
	require(is_set("FI_MR_CACHE_MONITOR", "disabled"), "the registration cache is on");
	start_monitors();
	require(is_set(profile->setting, profile->value), "the provider's own setting is missing");
	bool stale_keys_fail = is_set("FI_CXI_OPTIMIZED_MRS", "0") && is_set("FI_CXI_PROV_KEY_CACHE", "0");
	require(stale_keys_fail || !is_provider("cxi"), "a closed region's key would reach a later region");
	require((hints->mode & profile->mode) == profile->mode, "a mode bit is not offered");
	require((hints->domain_attr->mr_mode & profile->mr_mode) == profile->mr_mode, "an mr_mode bit is not offered");

	in_library = true;
	int status = real(version, node, service, flags, hints, list);
	in_library = false;
	if (status != 0)
		return status;
	struct fi_info **end = list;
	for (; *end != NULL; end = &(*end)->next) {
		const struct fi_info *info = *end;
		if (real_info == NULL && strcmp(info->fabric_attr->prov_name, "tcp;ofi_rxm") == 0 &&
		    strcmp(info->domain_attr->name, "lo") == 0 && info->addr_format == FI_SOCKADDR_IN)
			real_info = fi_dupinfo(info);
	}
	require(real_info != NULL, "the real library has no tcp;ofi_rxm on lo");
	for (int number = 0; number < DOMAINS; number++, end = &(*end)->next)
		*end = describe(number);
	return 0;
}

static struct fi_ops_fabric fabric_calls, *real_fabric_calls;

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
	require(info->domain_attr->mr_mode == profile->mr_mode, "a domain is opened with another mr_mode");
	if (has_fault("domain"))
		return -FI_ENODEV;
	int status = real_fabric_calls->domain(fabric, real_info, domain, context);
	if (status == 0)
		wrap_domain(*domain);
	return status;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	typeof(fi_fabric) *real = dlsym(RTLD_NEXT, "fi_fabric");
	if (in_library)
		return real(attr, fabric, context);
	require(profile != NULL && strcmp(attr->prov_name, profile->provider) == 0, "another provider is opened");
	in_library = true;
	int status = real(real_info->fabric_attr, fabric, context);
	in_library = false;
	if (status != 0)
		return status;
	if (real_fabric_calls == NULL) {
		real_fabric_calls = (*fabric)->ops;
		fabric_calls = *real_fabric_calls;
		fabric_calls.domain = open_domain;
		fabric_calls.eq_open = open_events;
	}
	(*fabric)->ops = &fabric_calls;
	return 0;
}
