//go:build linux && cgo && !nocgotraceback

// The traceback function of runtime.SetCgoTraceback. It runs in the handler of
// any signal that interrupts a cgo call, the profiler's included.

#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>
#include <unwind.h>

struct traceback {
	uintptr_t context;
	const ucontext_t *signal_context;
	uintptr_t *pcs;
	uintptr_t max;
};

struct walk {
	const struct traceback *out;
	uintptr_t count;
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *arg)
{
	struct walk *walk = arg;
	int interrupted = 0;
	uintptr_t pc = _Unwind_GetIPInfo(frame, &interrupted);
	if (walk->count == 0 && !interrupted)
		return _URC_NO_REASON; // still within the signal handler
	if (pc == 0 || walk->count == walk->out->max)
		return _URC_END_OF_STACK;
	walk->out->pcs[walk->count++] = interrupted ? pc : pc - 1; // the call, not what follows it
	return _URC_NO_REASON;
}

// Where it has no table, the unwinder reads the code itself. After a jump to a
// bad address that would be a second fault, which leaves no report at all.
static bool can_unwind(const ucontext_t *context)
{
#if defined(__x86_64__)
	uintptr_t pc = context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
	uintptr_t pc = context->uc_mcontext.pc;
#else
	uintptr_t pc = 0;
#endif
	return pc != 0 && _Unwind_FindEnclosingFunction((void *)(pc + 1)) != NULL;
}

void weft_traceback(void *arg)
{
	struct walk walk = {.out = arg};
	if (walk.out->signal_context != NULL && can_unwind(walk.out->signal_context))
		_Unwind_Backtrace(visit, &walk);
	if (walk.count < walk.out->max)
		walk.out->pcs[walk.count] = 0;
}

// The unwinder sets itself up on first use, which a signal handler must not do.
__attribute__((constructor)) static void prepare_unwinder(void)
{
	struct traceback none = {0};
	_Unwind_Backtrace(visit, &(struct walk){.out = &none});
}
