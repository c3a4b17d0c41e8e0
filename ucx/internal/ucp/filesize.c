//go:build ucx && linux && cgo

// UCX sizes POSIX shared memory by writing to a file. Past "ulimit -f" the write fails,
// which UCX handles, and the kernel also sends the thread SIGXFSZ, which the program
// should not see. So a call that allocates goes between these two.

#include "binding.h"

#include <time.h>

static sigset_t only_sigxfsz(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGXFSZ);
	return set;
}

void weft_block_sigxfsz(sigset_t *old)
{
	sigset_t set = only_sigxfsz();
	pthread_sigmask(SIG_BLOCK, &set, old);
}

void weft_discard_sigxfsz(const sigset_t *old)
{
	sigset_t set = only_sigxfsz();
	const struct timespec now = {0};
	sigtimedwait(&set, NULL, &now); // it fails if none is pending
	pthread_sigmask(SIG_SETMASK, old, NULL);
}
