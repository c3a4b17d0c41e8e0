// Puts, gets and atomics.
#include "model.h"

enum { MAX_FMA = 64 << 10, SMALL_COMMAND = 0x200 };

// What post_id holds while the library has the descriptor.
static const uint64_t IN_FLIGHT = 0xDDDDDDDDDDDDDDDD;

static bool is_put(const gni_post_descriptor_t *d)
{
	return d->type == GNI_POST_FMA_PUT || d->type == GNI_POST_RDMA_PUT;
}

static bool is_get(const gni_post_descriptor_t *d)
{
	return d->type == GNI_POST_FMA_GET || d->type == GNI_POST_RDMA_GET;
}

static uint64_t updated(const gni_post_descriptor_t *d, uint64_t old)
{
	switch (d->amo_cmd) {
	case GNI_FMA_ATOMIC_FADD:
	case GNI_FMA_ATOMIC2_FIADD_S:
		return old + d->first_operand;
	case GNI_FMA_ATOMIC_FAND:
	case GNI_FMA_ATOMIC2_FAND_S:
		return old & d->first_operand;
	case GNI_FMA_ATOMIC_FOR:
	case GNI_FMA_ATOMIC2_FOR_S:
		return old | d->first_operand;
	case GNI_FMA_ATOMIC_FXOR:
	case GNI_FMA_ATOMIC2_FXOR_S:
		return old ^ d->first_operand;
	case GNI_FMA_ATOMIC2_FSWAP:
	case GNI_FMA_ATOMIC2_FSWAP_S:
		return d->first_operand;
	case GNI_FMA_ATOMIC_CSWAP:
	case GNI_FMA_ATOMIC2_FCSWAP_S:
		return old == d->first_operand ? d->second_operand : old;
	}
	misuse(__func__, "atomic command %#x is not modelled", d->amo_cmd);
}

static void check_atomic(struct gni_cdm *cdm, const gni_post_descriptor_t *d)
{
	uint64_t width = d->amo_cmd & SMALL_COMMAND ? 4 : 8;
	REQUIRE(cdm->aries || d->amo_cmd <= GNI_FMA_ATOMIC_CSWAP, "Gemini has no atomic command %#x", d->amo_cmd);
	REQUIRE(d->length == width, "a length of %lu for atomic command %#x", d->length, d->amo_cmd);
	REQUIRE((d->remote_addr | d->local_addr) % width == 0, "a misaligned atomic");
	REQUIRE(width == 8 || (d->first_operand | d->second_operand) >> 32 == 0, "an operand is wider than its word");
}

static gni_return_t post(struct gni_cdm *cdm, struct gni_ep *ep, gni_post_descriptor_t *d)
{
	REQUIRE(ep->bound, "the endpoint is not bound");
	REQUIRE(ep->cq, "the endpoint has no queue");
	REQUIRE(!d->next_descr && !d->prev_descr, "the descriptor is in use, or was not cleared");
	REQUIRE(d->cq_mode == GNI_CQMODE_GLOBAL_EVENT && d->dlvr_mode == GNI_DLVMODE_PERFORMANCE && !d->rdma_mode,
		"modes that are not modelled");
	REQUIRE(d->length > 0 || d->type == GNI_POST_FMA_PUT, "a length of zero");
	if (is_get(d)) {
		REQUIRE((d->remote_addr | d->length) % 4 == 0, "a get's remote address or length is misaligned");
		REQUIRE(cdm->aries || d->local_addr % 4 == 0, "a get's local address is misaligned, on Gemini");
	} else if (!is_put(d)) {
		check_atomic(cdm, d);
	}
	struct registration *local = NULL;
	if (d->type != GNI_POST_FMA_PUT) {
		local = registration_of(cdm->port, d->local_mem_hndl);
		REQUIRE(local && covers(local, d->local_addr, d->length), "the local memory is not registered");
		REQUIRE(local->writable || is_put(d), "the local memory is read-only");
		// That would only be slow, but nothing else in a test could show it.
		REQUIRE(local->relaxed || (d->type != GNI_POST_RDMA_PUT && d->type != GNI_POST_RDMA_GET),
			"RDMA on memory without relaxed ordering");
	}

	struct operation *op = fault(cdm, 16) ? NULL : queue_start(ep);
	if (!op)
		return GNI_RC_ERROR_RESOURCE;
	if ((op->local = local))
		local->users++;
	// Only on Gemini is the source of an FMA put free when the call returns.
	if (d->type == GNI_POST_FMA_PUT && !cdm->aries)
		op->copy = memcpy(allocate(d->length), (void *)(uintptr_t)d->local_addr, d->length);
	op->descriptor = d;
	memcpy(&op->posted, d, sizeof *d);
	d->next_descr = op;
	d->post_id = IN_FLIGHT;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_PostFma(gni_ep_handle_t ep, gni_post_descriptor_t *d)
{
	CALL(ep, EP);
	REQUIRE(d->type == GNI_POST_FMA_PUT || d->type == GNI_POST_FMA_GET || d->type == GNI_POST_AMO, "type %d", d->type);
	REQUIRE(d->length <= MAX_FMA, "an FMA post of %lu bytes", d->length);
	return post(cdm, ep, d);
}

gni_return_t GNI_PostRdma(gni_ep_handle_t ep, gni_post_descriptor_t *d)
{
	CALL(ep, EP);
	REQUIRE(d->type == GNI_POST_RDMA_PUT || d->type == GNI_POST_RDMA_GET, "type %d", d->type);
	REQUIRE(d->length <= UINT32_MAX, "an RDMA post of %lu bytes", d->length);
	REQUIRE(d->src_cq_hndl == ep->cq, "the descriptor does not name the endpoint's queue");
	return post(cdm, ep, d);
}

// perform needs the peer's port lock, which makes an atomic atomic against
// others, and not against the owner's processor.
static bool perform(struct operation *op)
{
	const gni_post_descriptor_t *d = &op->posted;
	struct port *p = op->ep->port;
	struct registration *remote = descriptor_of(p, d->remote_mem_hndl);
	if (!remote)
		return false;
	// The device sends a descriptor and an offset, and not the address.
	uint64_t target = remote->address + (d->remote_addr - d->remote_mem_hndl.qword2);
	bool inside = covers(remote, target, d->length), allowed = remote->writable || is_get(d);
	if (registration_of(p, d->remote_mem_hndl)) {
		REQUIRE(inside, "the access goes outside the remote registration");
		REQUIRE(allowed, "the remote memory is read-only");
	}
	if (!inside || !allowed)
		return false;
	void *local = (void *)(uintptr_t)d->local_addr;
	if (is_put(d))
		return port_write(p, target, op->copy ? op->copy : local, d->length);
	if (is_get(d))
		return port_read(p, local, target, d->length);
	uint64_t old = 0; // the machine is little-endian
	if (!port_read(p, &old, target, d->length))
		return false;
	memcpy(local, &old, d->length);
	uint64_t next = updated(d, old);
	return port_write(p, target, &next, d->length);
}

enum outcome post_finish(struct operation *op)
{
	struct gni_cdm *cdm = op->ep->object.cdm;
	const gni_post_descriptor_t *d = &op->posted;
	if (d->type != GNI_POST_AMO && fault(cdm, 12)) {
		if (is_get(d))
			memset((void *)(uintptr_t)d->local_addr, 0xDD, d->length);
		return TRANSIENT;
	}
	if (!port_enter(op->ep->port))
		return UNREACHABLE;
	bool ok = perform(op);
	port_unlock(op->ep->port);
	// It is the answer that is lost, so posting it again would apply it twice.
	if (ok && d->type == GNI_POST_AMO && cdm->failing_atomic && --cdm->failing_atomic == 0)
		return TRANSIENT;
	return ok ? DONE : UNREACHABLE;
}

gni_return_t GNI_GetCompleted(gni_cq_handle_t cq, gni_cq_entry_t entry, gni_post_descriptor_t **out)
{
	CALL(cq, CQ);
	REQUIRE(gni_cq_get_type(entry) == GNI_CQ_EVENT_TYPE_POST, "the event is not a post's");
	struct operation *op = queue_reported(cq, entry);
	gni_post_descriptor_t *d = *out = op->descriptor;
	bool marked = d->next_descr == op && d->post_id == IN_FLIGHT;
	d->next_descr = NULL;
	d->post_id = op->posted.post_id;
	REQUIRE(marked && !memcmp(d, &op->posted, sizeof *d), "the descriptor changed while it was posted");
	if (op->local)
		op->local->users--;
	gni_return_t rc = op->outcome == DONE ? GNI_RC_SUCCESS : GNI_RC_TRANSACTION_ERROR;
	queue_retire(op);
	return rc;
}
