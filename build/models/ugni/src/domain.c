// Communication domains, and the source of faults.
#include "model.h"

struct gni_cdm *enter(const char *call, struct object *o, enum magic kind)
{
	if (!o || o->magic != kind)
		misuse(call, "the handle is null, destroyed or of another kind");
	if (atomic_flag_test_and_set(&o->cdm->busy))
		misuse(call, "two threads are using one domain");
	return o->cdm;
}

void leave(struct gni_cdm **cdm)
{
	atomic_flag_clear(&(*cdm)->busy);
}

// draw returns a number below n, from a linear congruential generator.
uint32_t draw(struct gni_cdm *cdm, uint32_t n)
{
	cdm->random = cdm->random * 6364136223846793005u + 1442695040888963407u;
	return (cdm->random >> 33) % n;
}

bool fault(struct gni_cdm *cdm, uint32_t one_in)
{
	return cdm->faulty && draw(cdm, one_in) == 0;
}

gni_return_t GNI_CdmCreate(uint32_t instance, uint8_t ptag, uint32_t cookie, uint32_t modes, gni_cdm_handle_t *out)
{
	(void)ptag;
	REQUIRE(modes & GNI_CDM_MODE_ERR_NO_KILL, "without ERR_NO_KILL, a peer's death may kill this process");
	struct gni_cdm *cdm = allocate(sizeof *cdm);
	cdm->object = (struct object){CDM, cdm};
	pthread_mutex_init(&cdm->routes, NULL);
	cdm->instance = instance;
	cdm->cookie = cookie;
	cdm->aries = is_aries();

	uint64_t seed = number("WEFTTEST_UGNI_FAULTS", 0);
	cdm->faulty = seed != 0;
	cdm->random = seed << 8 | (uint8_t)instance;
	cdm->endless_waits = number("WEFTTEST_UGNI_ENDLESS_WAITS", 0);
	cdm->registration_limit = registration_limit();
	cdm->failing_atomic = number("WEFTTEST_UGNI_FAIL_ATOMIC", 0);
	cdm->overrunning_event = number("WEFTTEST_UGNI_OVERRUN_LOCAL", 0);
	*out = cdm;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_CdmAttach(gni_cdm_handle_t handle, uint32_t device, uint32_t *address, gni_nic_handle_t *nic)
{
	CALL(handle, CDM);
	if (device != 0 && device != UINT32_MAX)
		return GNI_RC_NO_MATCH;
	if (cdm->cookie != number("WEFTTEST_UGNI_COOKIE", 0))
		return GNI_RC_PERMISSION_ERROR;
	if (cdm->port)
		return GNI_RC_INVALID_STATE;
	if (fault(cdm, 2))
		return GNI_RC_NOT_DONE;
	cdm->port = port_create(cdm->instance, &cdm->nonce);
	cdm->nic.object = (struct object){NIC, cdm};
	*address = cdm->port->pid;
	*nic = &cdm->nic;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_CdmDestroy(gni_cdm_handle_t handle)
{
	struct gni_cdm *cdm = enter(__func__, (struct object *)handle, CDM);
	REQUIRE(!cdm->waiters, "a thread still waits on the domain");
	if (!cdm->wrecked) {
		REQUIRE(!cdm->endpoints, "leaked an endpoint");
		REQUIRE(!cdm->registrations, "leaked %d registrations", cdm->registrations);
		REQUIRE(!cdm->queues, "leaked %d completion queues", cdm->queues);
	}
	node_registrations -= cdm->registrations;
	if (cdm->port)
		port_destroy(cdm->port);
	explicit_bzero(cdm, sizeof *cdm);
	free(cdm);
	return GNI_RC_SUCCESS;
}
