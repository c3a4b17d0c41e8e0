// Completion queues. An operation is finished when its event is read, which is
// as late as it can be.
#include "model.h"

#include <stdio.h>

// Where the fields of an entry start. The low 32 bits are an id.
enum { SLOT = 32, OUTCOME = 48, TYPE = 52, OVERRUN = 54, NARROW = 55 };

enum {
	REORDER = 16,	  // how far a completion may overtake others
	FAULTY_EVENTS = 6, // the size of a remote queue with faults on
};

uint64_t gni_cq_get_type(gni_cq_entry_t e) { return e >> TYPE & 3; }
uint64_t gni_cq_get_status(gni_cq_entry_t e) { return e >> OUTCOME & 3; }
uint64_t gni_cq_overrun(gni_cq_entry_t e) { return e >> OVERRUN & 1; }
uint64_t gni_cq_get_inst_id(gni_cq_entry_t e) { return e & (e >> NARROW & 1 ? 0xFFFFFF : 0xFFFFFFFF); }

uint64_t gni_cq_get_msg_id(gni_cq_entry_t e)
{
	REQUIRE(gni_cq_get_type(e) == GNI_CQ_EVENT_TYPE_SMSG, "the event is not a message's");
	return (uint32_t)e;
}

gni_return_t GNI_CqErrorStr(gni_cq_entry_t e, void *text, uint32_t size)
{
	static const char *const names[] = {"no error", "a packet was dropped", "the target is not there"};
	uint32_t length = snprintf(text, size, "%s", names[gni_cq_get_status(e)]);
	return length < size ? GNI_RC_SUCCESS : GNI_RC_SIZE_ERROR;
}

gni_return_t GNI_CqErrorRecoverable(gni_cq_entry_t e, uint32_t *recoverable)
{
	REQUIRE(gni_cq_get_status(e) != DONE, "the event is not an error");
	*recoverable = gni_cq_get_status(e) == TRANSIENT;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_CqCreate(gni_nic_handle_t nic, uint32_t entries, uint32_t delay, gni_cq_mode_t mode,
			  void (*handler)(gni_cq_entry_t *, void *), void *context, gni_cq_handle_t *out)
{
	CALL(nic, NIC);
	REQUIRE(!delay && mode <= GNI_CQ_BLOCKING && !handler && !context, "only plain queues are modelled");
	REQUIRE(entries > 0 && entries <= MAX_REMOTE_EVENTS, "a queue of %u entries", entries);
	struct gni_cq *cq = allocate(sizeof *cq);
	cq->object = (struct object){CQ, cdm};
	cq->size = entries;
	cq->blocking = mode == GNI_CQ_BLOCKING;
	cdm->queues++;
	*out = cq;
	return GNI_RC_SUCCESS;
}

// queue_assign counts a user of the queue, the first of which fixes its role.
void queue_assign(struct gni_cq *cq, struct gni_cdm *cdm, int role)
{
	REQUIRE(cq && cq->object.magic == CQ && cq->object.cdm == cdm, "not a queue of this domain");
	cq->users++;
	if (cq->role != UNUSED) {
		REQUIRE((int)cq->role == role, "one queue for both local and remote events");
		return;
	}
	cq->role = role;
	if (role == REMOTE) {
		REQUIRE(!cdm->remote_queue, "only one remote queue is modelled");
		cdm->remote_queue = cq;
		cdm->port->event_limit = cdm->faulty ? FAULTY_EVENTS : cq->size;
		return;
	}
	cq->operations = allocate(cq->size * sizeof *cq->operations);
	cq->pending = allocate(cq->size * sizeof *cq->pending);
	cq->free = allocate(cq->size * sizeof *cq->free);
	while (cq->free_count < cq->size)
		cq->free[cq->free_count] = cq->free_count, cq->free_count++;
}

gni_return_t GNI_CqDestroy(gni_cq_handle_t cq)
{
	CALL(cq, CQ);
	REQUIRE(!cq->users, "an endpoint or a registration still uses the queue");
	REQUIRE(!cdm->waiters, "a thread still waits on the domain");
	if (cdm->remote_queue == cq)
		cdm->remote_queue = NULL;
	cdm->queues--;
	free(cq->operations);
	free(cq->pending);
	free(cq->free);
	explicit_bzero(cq, sizeof *cq);
	free(cq);
	return GNI_RC_SUCCESS;
}

// queue_announce says that reading a local queue will now find something to do.
void queue_announce(struct gni_cq *cq)
{
	struct port *p = cq->object.cdm->port;
	if (cq->has_local_event)
		return;
	port_lock(p);
	cq->has_local_event = true;
	port_signal_locked(p);
	port_unlock(p);
}

// queue_start returns NULL if the endpoint's queue is full.
struct operation *queue_start(struct gni_ep *ep)
{
	struct gni_cq *cq = ep->cq;
	if (!cq->free_count)
		return NULL;
	uint32_t slot = cq->free[--cq->free_count];
	cq->pending[(cq->first_pending + cq->pending_count++) % cq->size] = slot;
	cq->operations[slot].ep = ep;
	ep->outstanding++;
	queue_announce(cq);
	return &cq->operations[slot];
}

struct operation *queue_reported(struct gni_cq *cq, gni_cq_entry_t e)
{
	uint32_t slot = e >> SLOT & 0xFFFF;
	REQUIRE(cq->role == LOCAL && slot < cq->size && cq->operations[slot].reported, "no such event is open");
	return &cq->operations[slot];
}

void queue_retire(struct operation *op)
{
	struct gni_cq *cq = op->ep->cq;
	cq->free[cq->free_count++] = op - cq->operations;
	op->ep->outstanding--;
	free(op->copy);
	memset(op, 0, sizeof *op);
}

// queue_notify needs the port's lock.
void queue_notify(struct port *p, uint32_t event)
{
	if (p->event_count == p->event_limit)
		p->overrun = true;
	else
		p->events[(p->first_event + p->event_count++) % MAX_REMOTE_EVENTS] = event;
	port_signal_locked(p);
}

static gni_return_t remote_event(struct gni_cdm *cdm, gni_cq_entry_t *e)
{
	struct port *p = cdm->port;
	gni_return_t rc = GNI_RC_SUCCESS;
	port_lock(p);
	if (p->overrun) {
		p->overrun = false;
		*e = 1ull << OVERRUN;
		rc = GNI_RC_ERROR_RESOURCE;
	} else if (p->event_count) {
		*e = p->events[p->first_event] | GNI_CQ_EVENT_TYPE_SMSG << TYPE | (uint64_t)cdm->aries << NARROW;
		p->event_count--;
		p->first_event = p->event_count ? (p->first_event + 1) % MAX_REMOTE_EVENTS : 0;
	} else {
		rc = GNI_RC_NOT_DONE;
	}
	port_unlock(p);
	return rc;
}

// next_pending takes the oldest operation, or with faults one near it.
static uint32_t next_pending(struct gni_cdm *cdm, struct gni_cq *cq)
{
	uint32_t skip = cdm->faulty ? draw(cdm, cq->pending_count < REORDER ? cq->pending_count : REORDER) : 0;
	uint32_t *chosen = &cq->pending[(cq->first_pending + skip) % cq->size], slot = *chosen;
	*chosen = cq->pending[cq->first_pending];
	cq->first_pending = (cq->first_pending + 1) % cq->size;
	cq->pending_count--;
	return slot;
}

static gni_return_t local_event(struct gni_cdm *cdm, struct gni_cq *cq, gni_cq_entry_t *e)
{
	message_return_credits(cq);
	if (!cq->pending_count || fault(cdm, 8))
		return GNI_RC_NOT_DONE;
	if (cdm->wrecked || (cdm->overrunning_event && --cdm->overrunning_event == 0)) {
		cdm->wrecked = true;
		*e = 1ull << OVERRUN;
		return GNI_RC_ERROR_RESOURCE;
	}
	uint64_t slot = next_pending(cdm, cq);
	struct operation *op = &cq->operations[slot];
	if (op->descriptor) {
		op->outcome = post_finish(op);
		op->reported = true;
		*e = op->ep->local_event | slot << SLOT | (uint64_t)op->outcome << OUTCOME | (uint64_t)cdm->aries << NARROW;
	} else {
		*e = op->id | GNI_CQ_EVENT_TYPE_SMSG << TYPE | (uint64_t)message_finish(op) << OUTCOME;
		queue_retire(op);
	}
	return gni_cq_get_status(*e) == DONE ? GNI_RC_SUCCESS : GNI_RC_TRANSACTION_ERROR;
}

gni_return_t GNI_CqGetEvent(gni_cq_handle_t cq, gni_cq_entry_t *e)
{
	CALL(cq, CQ);
	if (cq->role == REMOTE)
		return remote_event(cdm, e);
	gni_return_t rc = local_event(cdm, cq, e);
	if (!cq->pending_count)
		cq->has_local_event = false;
	return rc;
}
