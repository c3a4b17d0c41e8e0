// Progress, by the program and by the thread that takes over when it stops. What
// the thread has done, mxm_progress does not report.

#include "model.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { PATIENCE_MS = 2 };

mxm_error_t mxm_progress(mxm_h ctx)
{
	enter(ctx);
	ctx->polled = true;
	bool worked = false;
	if (!chance(ctx, 16)) {
		worked = wire_pump(ctx);
		worked |= ops_return(ctx);
	}
	leave(ctx);
	return worked ? MXM_OK : MXM_ERR_NO_PROGRESS;
}

static void *attend(void *arg)
{
	mxm_h ctx = arg;
	enter(ctx);
	while (!ctx->stopping) {
		bool standing_by = ctx->polled;
		ctx->polled = false;
		if (!standing_by) {
			wire_pump(ctx);
			if (chance(ctx, 2))
				ops_return(ctx);
		}
		ctx->parked = !standing_by && LIST_EMPTY(&ctx->busy);
		int timeout = ctx->parked ? -1 : PATIENCE_MS;
		leave(ctx);

		struct pollfd fds[] = {{ctx->kick, POLLIN, 0}, {ctx->epoll, POLLIN, 0}};
		eventfd_t count;
		if (poll(fds, standing_by ? 1 : 2, timeout) > 0 && fds[0].revents != 0)
			eventfd_read(ctx->kick, &count);
		enter(ctx);
		ctx->parked = false;
	}
	leave(ctx);
	return NULL;
}

void start_thread(mxm_h ctx)
{
	REQUIRE((ctx->kick = eventfd(0, EFD_CLOEXEC)) >= 0, "eventfd: %m");
	REQUIRE(pthread_create(&ctx->thread, NULL, attend, ctx) == 0, "cannot start a thread");
}

void rouse_thread(mxm_h ctx)
{
	if (ctx->parked)
		eventfd_write(ctx->kick, 1);
	ctx->parked = false;
}

void stop_thread(mxm_h ctx)
{
	enter(ctx);
	ctx->stopping = true;
	leave(ctx);
	eventfd_write(ctx->kick, 1);
	pthread_join(ctx->thread, NULL);
	close(ctx->kick);
}
