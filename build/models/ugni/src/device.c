// The library as a whole: its settings, its device and its verdicts.
#include "model.h"

#include <stdarg.h>
#include <stdio.h>

const char *gni_err_str[] = {
	"GNI_RC_SUCCESS",	   "GNI_RC_NOT_DONE",	     "GNI_RC_INVALID_PARAM",	"GNI_RC_ERROR_RESOURCE",
	"GNI_RC_TIMEOUT",	   "GNI_RC_PERMISSION_ERROR", "GNI_RC_DESCRIPTOR_ERROR", "GNI_RC_ALIGNMENT_ERROR",
	"GNI_RC_INVALID_STATE",	   "GNI_RC_NO_MATCH",	     "GNI_RC_SIZE_ERROR",	"GNI_RC_TRANSACTION_ERROR",
	"GNI_RC_ILLEGAL_OP",	   "GNI_RC_ERROR_NOMEM",
};

void misuse(const char *where, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	fprintf(stderr, "uGNI model: %s: ", where);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}

void *allocate(size_t size)
{
	void *p = calloc(1, size ? size : 1);
	REQUIRE(p, "out of memory");
	return p;
}

const char *setting(const char *name)
{
	const char *value = getenv(name);
	return value ? value : "";
}

uint64_t number(const char *name, uint64_t otherwise)
{
	const char *value = setting(name);
	if (!*value)
		return otherwise;
	char *end;
	uint64_t n = strtoull(value, &end, 10);
	REQUIRE(!*end, "%s=%s is not a number", name, value);
	return n;
}

bool is_aries(void)
{
	const char *device = setting("WEFTTEST_UGNI_DEVICE");
	if (!strcmp(device, "gemini"))
		return false;
	REQUIRE(!*device || !strcmp(device, "aries"), "WEFTTEST_UGNI_DEVICE=%s is no device", device);
	return true;
}

gni_return_t GNI_GetVersion(uint32_t *version)
{
	*version = 0x5c << 16;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_GetDeviceType(gni_nic_device_t *type)
{
	if (!strcmp(setting("WEFTTEST_UGNI_DEVICE"), "none"))
		return GNI_RC_ERROR_RESOURCE;
	*type = is_aries() ? GNI_DEVICE_ARIES : GNI_DEVICE_GEMINI;
	return GNI_RC_SUCCESS;
}
