// MXM takes over the fault signals and SIGHUP, without the SA_ONSTACK that Go needs.
// The model does so as it loads and again in mxm_init, since either may be true.

#include "model.h"

#include <signal.h>
#include <unistd.h>

static void mxm_error_signal_handler(int sig)
{
	static const char text[] = "mxm model: the library's own handler has taken a signal\n";
	ssize_t written = write(STDERR_FILENO, text, sizeof text - 1);
	(void)written;
	_exit(128 + sig);
}

__attribute__((constructor)) void take_signals(void)
{
	static const int taken[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGHUP};
	struct sigaction action = {.sa_handler = mxm_error_signal_handler};
	for (size_t i = 0; i < sizeof taken / sizeof *taken; i++)
		sigaction(taken[i], &action, NULL);
}
