// Registrations. Extents are exact, where the hardware's are in pages.
//
// A handle is a serial number, whose low bits are the index of a descriptor, and
// the address where the region starts. A free descriptor is reused at once. The
// serial number lets the model catch a stale handle in its owner's hands, but a
// peer's put or get reaches whatever the descriptor holds now.
#include "model.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_REFUSALS = 3 };

atomic_int node_registrations;

// registration_limit returns how many registrations the job may have on a node.
int registration_limit(void)
{
	uint64_t limit = number("WEFTTEST_UGNI_REGISTRATIONS", is_aries() ? 4096 : 2048);
	REQUIRE(limit <= MAX_REGISTRATIONS, "the model has at most %d registrations", MAX_REGISTRATIONS);
	return limit;
}

gni_return_t GNI_GetJobResInfo(uint32_t device, uint8_t ptag, gni_job_res_t resource, gni_job_res_desc_t *answer)
{
	(void)ptag;
	REQUIRE(resource == GNI_JOB_RES_MDD, "resource %d is not modelled", resource);
	if (device != 0)
		return GNI_RC_INVALID_PARAM;
	*answer = (gni_job_res_desc_t){.used = node_registrations, .limit = registration_limit()};
	return GNI_RC_SUCCESS;
}

// descriptor_of returns what the handle's descriptor holds now, or NULL if it is free.
struct registration *descriptor_of(struct port *p, gni_mem_handle_t handle)
{
	struct registration *r = &p->registrations[handle.qword1 % MAX_REGISTRATIONS];
	return r->serial ? r : NULL;
}

// registration_of returns NULL for a stale handle.
struct registration *registration_of(struct port *p, gni_mem_handle_t handle)
{
	struct registration *r = descriptor_of(p, handle);
	return r && r->serial == handle.qword1 ? r : NULL;
}

bool covers(const struct registration *r, uint64_t address, uint64_t length)
{
	return address >= r->address && length <= r->length && address - r->address <= r->length - length;
}

// pin faults the pages in, which shows whether their protection allows the
// access. Kernels before 5.14 cannot tell.
static bool pin(uint64_t address, uint64_t length, bool writable)
{
	int advice = writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
	uint64_t start = address & -(uint64_t)getpagesize();
	return madvise((void *)(uintptr_t)start, address + length - start, advice) == 0 || madvise(NULL, 0, advice) != 0;
}

gni_return_t GNI_MemRegister(gni_nic_handle_t nic, uint64_t address, uint64_t length, gni_cq_handle_t cq,
			     uint32_t flags, uint32_t vmdh_index, gni_mem_handle_t *handle)
{
	CALL(nic, NIC);
	bool writable = !(flags & GNI_MEM_READ_ONLY), relaxed = flags & GNI_MEM_RELAXED_PI_ORDERING;
	REQUIRE(length > 0, "a length of zero");
	REQUIRE(!(flags & ~(GNI_MEM_READ_ONLY | GNI_MEM_RELAXED_PI_ORDERING)) && vmdh_index == UINT32_MAX,
		"flags that are not modelled");
	REQUIRE(!cq || !relaxed, "with relaxed ordering, a message may become readable before all of it has come");
	REQUIRE(pin(address, length, writable), "the pages are not mapped, or not for that access");
	// Other processes on the node have taken the rest, for a moment.
	if (cdm->refusals < MAX_REFUSALS && fault(cdm, 3)) {
		cdm->refusals++;
		return GNI_RC_ERROR_RESOURCE;
	}
	cdm->refusals = 0;
	if (atomic_fetch_add(&node_registrations, 1) >= cdm->registration_limit) {
		node_registrations--;
		return GNI_RC_ERROR_RESOURCE;
	}
	if (cq)
		queue_assign(cq, cdm, REMOTE);

	struct port *p = cdm->port;
	port_lock(p);
	uint64_t i = 0;
	while (p->registrations[i].serial)
		i++;
	p->registrations[i] = (struct registration){
		.serial = ((cdm->nonce << 32) + ++cdm->serial) * MAX_REGISTRATIONS + i,
		.address = address,
		.length = length,
		.writable = writable,
		.relaxed = relaxed,
		.has_events = cq != NULL,
	};
	*handle = (gni_mem_handle_t){p->registrations[i].serial, address};
	port_unlock(p);
	cdm->registrations++;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_MemDeregister(gni_nic_handle_t nic, gni_mem_handle_t *handle)
{
	CALL(nic, NIC);
	struct registration *r = registration_of(cdm->port, *handle);
	REQUIRE(r, "no such registration");
	REQUIRE(!r->users || cdm->wrecked, "a post or a mailbox still uses the memory");
	if (r->has_events)
		cdm->remote_queue->users--;
	port_lock(cdm->port);
	r->serial = 0;
	port_unlock(cdm->port);
	cdm->registrations--;
	node_registrations--;
	return GNI_RC_SUCCESS;
}
