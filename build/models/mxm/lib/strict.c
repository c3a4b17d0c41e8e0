// How the model stops a program that misuses it.

#include "model.h"

#include <stdarg.h>
#include <stdio.h>

void violation(const char *format, ...)
{
	char text[256];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	fprintf(stderr, "mxm model: %s\n", text);
	abort();
}

void *allocate(size_t size)
{
	void *p = calloc(1, size);
	REQUIRE(p != NULL, "no memory for %zu bytes", size);
	return p;
}

static _Thread_local bool in_callback;

// Every call that has a context begins here.
void enter(mxm_h ctx)
{
	REQUIRE(!in_callback, "a completion callback has called the library");
	pthread_mutex_lock(&ctx->lock);
}

void leave(mxm_h ctx)
{
	pthread_mutex_unlock(&ctx->lock);
}

// The request is its owner's from the moment that it is marked as completed.
void call_back(mxm_req_base_t *req)
{
	void (*callback)(void *) = req->completed_cb;
	void *context = req->context;
	__atomic_store_n(&req->state, MXM_REQ_COMPLETED, __ATOMIC_RELEASE);
	if (callback != NULL) {
		in_callback = true;
		callback(context);
		in_callback = false;
	}
}
