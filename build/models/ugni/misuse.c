// Checks that the model is strict: each mistake here must abort with its reason,
// and the same program without one must not.
#define _GNU_SOURCE
#include <gni_pub.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// One domain, with an endpoint that leads back to it.
static gni_cdm_handle_t cdm;
static gni_nic_handle_t nic;
static gni_cq_handle_t local, remote;
static gni_ep_handle_t ep;
static gni_mem_handle_t handle;
static uint32_t address;
static _Alignas(64) char memory[8192];
static char message[8];
static gni_post_descriptor_t descriptor;

static void attach(void)
{
	GNI_CdmCreate(getpid(), 0, 0, GNI_CDM_MODE_ERR_NO_KILL, &cdm);
	GNI_CdmAttach(cdm, 0, &address, &nic);
}

static void start(void)
{
	attach();
	GNI_CqCreate(nic, 64, 0, GNI_CQ_NOBLOCK, NULL, NULL, &local);
	GNI_CqCreate(nic, 64, 0, GNI_CQ_NOBLOCK, NULL, NULL, &remote);
	GNI_MemRegister(nic, (uintptr_t)memory, sizeof memory, remote, GNI_MEM_READWRITE, -1, &handle);
	GNI_EpCreate(nic, local, &ep);
	GNI_EpBind(ep, address, getpid());
	gni_smsg_attr_t box = {GNI_SMSG_TYPE_MBOX_AUTO_RETRANSMIT, memory, 1024, handle, 0, 4, 64};
	GNI_SmsgInit(ep, &box, &box);
}

static void send(void) { GNI_SmsgSendWTag(ep, message, sizeof message, NULL, 0, 1, 0); }
static void next(void) { GNI_SmsgGetNextWTag(ep, &(void *){0}, &(uint8_t){GNI_SMSG_ANY_TAG}); }

static void post(gni_post_type_t type, int here, int there, int length)
{
	descriptor = (gni_post_descriptor_t){
		.type = type, .cq_mode = GNI_CQMODE_GLOBAL_EVENT, .length = length,
		.local_addr = (uintptr_t)memory + here, .local_mem_hndl = handle,
		.remote_addr = (uintptr_t)memory + there, .remote_mem_hndl = handle,
		.amo_cmd = GNI_FMA_ATOMIC2_FSWAP,
	};
	GNI_PostFma(ep, &descriptor);
}

static gni_cq_entry_t event(void)
{
	gni_cq_entry_t entry = 0;
	GNI_CqGetEvent(local, &entry);
	return entry;
}

static void complete(void) { GNI_GetCompleted(local, event(), &(gni_post_descriptor_t *){0}); }

static void no_mistake(void)
{
	send(), event(), next(), GNI_SmsgRelease(ep);
	post(GNI_POST_FMA_GET, 2048, 4096, 8), complete();
	GNI_EpUnbind(ep), GNI_EpDestroy(ep), GNI_MemDeregister(nic, &handle);
	GNI_CqDestroy(local), GNI_CqDestroy(remote), GNI_CdmDestroy(cdm);
}

static void reused_buffer(void) { send(), message[0]++, event(); }
static void unreleased_message(void) { send(), next(), next(); }
static void dirty_mailbox(void) { memset(memory + 8, 1, 1000), send(); }
static void message_as_post(void) { send(), complete(); }
static void remote_skew(void) { post(GNI_POST_FMA_GET, 2048, 4097, 8); }
static void odd_length(void) { post(GNI_POST_FMA_GET, 2048, 4096, 7); }
static void local_skew(void) { post(GNI_POST_FMA_GET, 2049, 4096, 8); }
static void past_the_end(void) { post(GNI_POST_FMA_PUT, 2048, 8190, 3), complete(); }
static void aries_atomic(void) { post(GNI_POST_AMO, 2048, 4096, 8); }
static void reused_descriptor(void) { post(GNI_POST_FMA_GET, 2048, 4096, 8), descriptor.length++, complete(); }
static void early_deregistration(void) { GNI_MemDeregister(nic, &handle); }
static void busy_endpoint(void) { send(), GNI_EpUnbind(ep), GNI_EpDestroy(ep); }
static void shared_queue(void) { GNI_EpCreate(nic, remote, &ep); }
static void polled_queue(void) { GNI_CqVectorMonitor(&local, 1, 1, &(uint32_t){0}); }
static void relaxed_mailbox(void) { GNI_MemRegister(nic, (uintptr_t)memory, 8, remote, GNI_MEM_RELAXED_PI_ORDERING, -1, &handle); }
static void leak(void) { GNI_CdmDestroy(cdm); }

#define CASE(run, reason) {#run, run, reason}
static const struct {
	const char *name;
	void (*run)(void);
	const char *reason;
} cases[] = {
	CASE(no_mistake, NULL),
	CASE(reused_buffer, "changed before its local event"),
	CASE(unreleased_message, "was not released"),
	CASE(dirty_mailbox, "was not zeroed"),
	CASE(message_as_post, "not a post's"),
	CASE(remote_skew, "remote address or length is misaligned"),
	CASE(odd_length, "remote address or length is misaligned"),
	CASE(local_skew, "local address is misaligned"),
	CASE(past_the_end, "outside the remote registration"),
	CASE(aries_atomic, "Gemini has no atomic"),
	CASE(reused_descriptor, "changed while it was posted"),
	CASE(early_deregistration, "still uses the memory"),
	CASE(busy_endpoint, "still busy"),
	CASE(shared_queue, "both local and remote"),
	CASE(polled_queue, "GNI_CQ_BLOCKING"),
	CASE(relaxed_mailbox, "with relaxed ordering"),
	CASE(attach, "instance id"),
	CASE(leak, "leaked"),
};

int main(void)
{
	clearenv();
	setenv("WEFTTEST_UGNI_DEVICE", "gemini", 1);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	int failures = 0;
	for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
		int ends[2], status;
		pid_t child;
		if (pipe(ends) < 0 || (child = fork()) < 0)
			return perror("starting a case"), 1;
		if (child == 0) {
			dup2(ends[1], STDERR_FILENO);
			start();
			cases[i].run();
			_exit(0);
		}
		close(ends[1]);
		waitpid(child, &status, 0);
		char said[256] = "";
		if (read(ends[0], said, sizeof said - 1) < 0)
			return perror("read"), 1;
		close(ends[0]);
		const char *reason = cases[i].reason;
		if (reason ? !WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT || !strstr(said, reason) : status != 0) {
			fprintf(stderr, "FAIL %s: wait status %#x, and the model said: %s\n", cases[i].name, status, said);
			failures++;
		}
	}
	return failures > 0;
}
