//go:build linux && cgo

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

static bool has_handler(const struct sigaction *action)
{
	return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

// Handlers from elsewhere, such as a sanitizer's, were asked for and stay.
static bool is_vendors(void *handler)
{
	static const char *const libraries[] = {
		"libucs.", "libucs-", "libmxm.", "libugni.",
		"libinfinipath.", "libpsm2.", // which libfabric may be linked with
	};
	Dl_info info;
	if (!dladdr(handler, &info) || info.dli_fname == NULL)
		return false;
	const char *name = basename(info.dli_fname);
	for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
		if (strncmp(name, libraries[i], strlen(libraries[i])) == 0)
			return true;
	return false;
}

// The loader runs this after the constructors of shared libraries, and before
// the Go runtime notes which handlers to forward signals to.
__attribute__((constructor)) static void remove_vendor_handlers(void)
{
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction action;
		if (sigaction(sig, NULL, &action) == 0 && has_handler(&action) && is_vendors(action.sa_handler))
			signal(sig, SIG_DFL);
	}
}

static struct sigaction saved[NSIG];

void weft_save_signals(void)
{
	for (int sig = 1; sig < NSIG; sig++)
		sigaction(sig, NULL, &saved[sig]);
}

// Go has one handler for all signals. It may have appeared meanwhile through
// signal.Notify, as SIG_IGN may through signal.Ignore, and those changes stay.
void weft_restore_signals(void)
{
	for (int sig = 1; sig < NSIG; sig++) {
		struct sigaction now;
		if (sigaction(sig, NULL, &now) == 0 && has_handler(&now) &&
		    now.sa_handler != saved[sig].sa_handler && now.sa_handler != saved[SIGSEGV].sa_handler)
			sigaction(sig, &saved[sig], NULL);
	}
}
