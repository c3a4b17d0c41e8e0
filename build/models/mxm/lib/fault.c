// Where faults come from. A seed fixes the dice, though not when they are rolled.

#include "model.h"

#include <stdio.h>
#include <sys/random.h>
#include <time.h>

void choose_faults(mxm_h ctx)
{
	const char *seed = getenv("MXM_MODEL_SEED"), *fail = getenv("MXM_MODEL_FAIL");
	if (seed != NULL) {
		char *end;
		ctx->random = strtoull(seed, &end, 10) * 0x9e3779b97f4a7c15u;
		REQUIRE(*end == '\0', "MXM_MODEL_SEED=%s is not a number", seed);
	}
	snprintf(ctx->failing, sizeof ctx->failing, "%s", fail != NULL ? fail : "");
}

uint64_t roll(mxm_h ctx, uint64_t sides)
{
	ctx->random ^= ctx->random << 13;
	ctx->random ^= ctx->random >> 7;
	ctx->random ^= ctx->random << 17;
	return (ctx->random >> 16) % sides;
}

// It is always false without faults.
bool chance(mxm_h ctx, uint64_t one_in)
{
	return ctx->random != 0 && roll(ctx, one_in) == 0;
}

bool failing(mxm_h ctx, const char *what)
{
	return strcmp(ctx->failing, what) == 0;
}

uint64_t unique(void)
{
	uint64_t id;
	REQUIRE(getrandom(&id, sizeof id, 0) == sizeof id, "getrandom: %m");
	return id | 1;
}

uint64_t microseconds(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000ull + t.tv_nsec / 1000;
}
