//go:build ugni && linux && cgo

// uGNI has no descriptor to sleep on, but it has blocking calls: one for completion queues, and
// one for datagrams. Each has a thread here, which waits once for each request and then writes to
// an eventfd. The calls consume nothing, and need no lock: Open MPI makes the first in that way,
// and UCX the second.
//
// They are C's threads, because a goroutine in a blocking call of C keeps its processor for up to
// 10 ms, during which Go may not notice another link's wake-up.

#include "binding.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
	TIMEOUT_MS = 1000,	 // bounds Close, if that cannot interrupt a wait
	PAUSE_ON_ERROR_US = 5000 // so that a call that always fails leaves the rank polling, not spinning
};

static gni_return_t wait_for_event(struct weft_domain *d)
{
	gni_cq_handle_t queues[] = {d->local, d->remote};
	uint32_t which;
	return GNI_CqVectorMonitor(queues, 2, TIMEOUT_MS, &which);
}

static gni_return_t wait_for_datagram(struct weft_domain *d)
{
	uint64_t id;
	return GNI_PostdataProbeWaitById(d->nic, TIMEOUT_MS, &id);
}

static bool is_stopping(struct weft_domain *d)
{
	return __atomic_load_n(&d->stopping, __ATOMIC_SEQ_CST);
}

static void *run(void *argument)
{
	struct weft_waiter *w = argument;
	struct weft_domain *d = w->domain;
	for (;;) {
		while (sem_wait(&w->requests) != 0 && errno == EINTR)
			;
		gni_return_t rc = GNI_RC_TIMEOUT;
		while (!is_stopping(d) && (rc == GNI_RC_TIMEOUT || rc == GNI_RC_NOT_DONE))
			rc = w->wait(d);
		if (is_stopping(d))
			return NULL;
		if (rc != GNI_RC_SUCCESS)
			usleep(PAUSE_ON_ERROR_US);
		// A request that still finds the flag set is answered by the write.
		__atomic_store_n(&w->waiting, false, __ATOMIC_SEQ_CST);
		eventfd_write(d->wake_fd, 1);
	}
}

static int start(struct weft_waiter *w, struct weft_domain *d, gni_return_t (*wait)(struct weft_domain *))
{
	w->domain = d;
	w->wait = wait;
	sem_init(&w->requests, 0, 0);
	int error = pthread_create(&w->thread, NULL, run, w);
	w->started = error == 0;
	return error;
}

// It returns an errno. The threads inherit a mask that leaves signals to Go's threads, other than
// those of a crash.
int weft_gni_start_waiters(struct weft_domain *d, int wake_fd)
{
	d->wake_fd = wake_fd;
	sigset_t blocked, old;
	sigfillset(&blocked);
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &old);
	int error = start(&d->for_event, d, wait_for_event);
	if (!error)
		error = start(&d->for_datagram, d, wait_for_datagram);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

// request returns whether the waiter had a request already.
static bool request(struct weft_waiter *w)
{
	bool waiting = __atomic_exchange_n(&w->waiting, true, __ATOMIC_SEQ_CST);
	if (!waiting)
		sem_post(&w->requests);
	return waiting;
}

void weft_gni_arm(struct weft_domain *d)
{
	request(&d->for_event);
	request(&d->for_datagram);
}

// It returns whether a thread may be inside the library, and so not see that it is to stop.
bool weft_gni_stop_waiters(struct weft_domain *d)
{
	__atomic_store_n(&d->stopping, true, __ATOMIC_SEQ_CST);
	bool for_event = d->for_event.started && request(&d->for_event);
	bool for_datagram = d->for_datagram.started && request(&d->for_datagram);
	return for_event || for_datagram;
}

static void join(struct weft_waiter *w)
{
	if (w->started) {
		pthread_join(w->thread, NULL);
		sem_destroy(&w->requests);
	}
}

void weft_gni_join_waiters(struct weft_domain *d)
{
	join(&d->for_event);
	join(&d->for_datagram);
}
