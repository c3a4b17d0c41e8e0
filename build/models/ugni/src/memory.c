// Registrations. A handle is an index and a serial number, so a stale one
// matches nothing. Extents are exact, where the hardware's are in pages.
#include "model.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_REFUSALS = 3 };

struct registration *registration_of(struct port *p, gni_mem_handle_t handle)
{
	if (handle.qword1 >= MAX_REGISTRATIONS || !handle.qword2 || p->registrations[handle.qword1].serial != handle.qword2)
		return NULL;
	return &p->registrations[handle.qword1];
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
	bool writable = flags == GNI_MEM_READWRITE;
	REQUIRE(length > 0, "a length of zero");
	REQUIRE((writable || flags == GNI_MEM_READ_ONLY) && vmdh_index == UINT32_MAX, "flags that are not modelled");
	REQUIRE(pin(address, length, writable), "the pages are not mapped, or not for that access");
	if (cdm->registrations >= cdm->registration_limit)
		return GNI_RC_ERROR_RESOURCE;
	// Other processes on the node have taken the rest, for a moment.
	if (cdm->refusals < MAX_REFUSALS && fault(cdm, 3)) {
		cdm->refusals++;
		return GNI_RC_ERROR_RESOURCE;
	}
	cdm->refusals = 0;
	if (cq)
		queue_assign(cq, cdm, REMOTE);

	struct port *p = cdm->port;
	port_lock(p);
	uint64_t i = 0;
	while (p->registrations[i].serial)
		i++;
	p->registrations[i] = (struct registration){
		.serial = (cdm->nonce << 32) + ++cdm->serial,
		.address = address,
		.length = length,
		.writable = writable,
		.has_events = cq != NULL,
	};
	*handle = (gni_mem_handle_t){i, p->registrations[i].serial};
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
	return GNI_RC_SUCCESS;
}
