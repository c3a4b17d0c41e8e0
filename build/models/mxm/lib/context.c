// The life of a context.

#include "model.h"

#include <sys/epoll.h>
#include <unistd.h>

mxm_error_t mxm_init(mxm_context_opts_t *options, mxm_h *made)
{
	REQUIRE(options->async_mode == MXM_ASYNC_MODE_THREAD, "progress by signal, which Go cannot have");
	REQUIRE(!options->is_thread_single, "single-thread mode, though goroutines change threads");
	REQUIRE(!options->mem.on_demand_map, "on-demand mapping, with no hook on freed memory");
	take_signals();

	mxm_h ctx = allocate(sizeof *ctx);
	choose_faults(ctx);
	if (failing(ctx, "mxm_init")) {
		free(ctx);
		return MXM_ERR_NO_DEVICE;
	}
	pthread_mutex_init(&ctx->lock, NULL);
	TAILQ_INIT(&ctx->ready);
	TAILQ_INIT(&ctx->spare);
	use_options(ctx->options = options, +1);
	REQUIRE((ctx->epoll = epoll_create1(EPOLL_CLOEXEC)) >= 0, "epoll_create1: %m");
	start_thread(ctx);
	*made = ctx;
	return MXM_OK;
}

void mxm_cleanup(mxm_h ctx)
{
	stop_thread(ctx);
	REQUIRE(ctx->endpoints == 0, "leak: %d endpoints at mxm_cleanup", ctx->endpoints);
	REQUIRE(ctx->queue_count == 0, "leak: %d queues at mxm_cleanup", ctx->queue_count);
	REQUIRE(LIST_EMPTY(&ctx->regions), "leak: mapped memory at mxm_cleanup");
	for (size_t i = 0; i < ctx->op_count; i++) {
		REQUIRE(ctx->ops[i]->req == NULL, "leak: a request at mxm_cleanup");
		free(ctx->ops[i]);
	}
	use_options(ctx->options, -1);
	close(ctx->epoll);
	free(ctx->ops);
	free(ctx);
}
