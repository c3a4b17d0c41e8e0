// Short messages. A mailbox is the count of credits that the peer has returned,
// and then a ring with a slot for each credit. The owner's port lock guards it.
#include "model.h"

// A slot's sequence is zero while it is empty. Its odd size keeps most
// messages unaligned.
struct __attribute__((packed)) slot {
	uint64_t sequence;
	uint32_t length;
	uint8_t tag;
	uint8_t bytes[];
};

static uint64_t mailbox_address(const gni_smsg_attr_t *a)
{
	return (uintptr_t)a->msg_buffer + a->mbox_offset;
}

static uint32_t slot_offset(const gni_smsg_attr_t *a, uint32_t index)
{
	return sizeof(uint64_t) + index * (sizeof(struct slot) + a->msg_maxsize);
}

static uint64_t slot_address(const gni_smsg_attr_t *a, uint64_t sequence)
{
	return mailbox_address(a) + slot_offset(a, (sequence - 1) % a->mbox_maxcredit);
}

static uint32_t size_needed(const gni_smsg_attr_t *a)
{
	REQUIRE(a->msg_type == GNI_SMSG_TYPE_MBOX_AUTO_RETRANSMIT, "a mailbox of type %d", a->msg_type);
	REQUIRE(a->mbox_maxcredit > 0 && a->msg_maxsize <= GNI_SMSG_MAX_SIZE, "no credits, or messages that are too long");
	return slot_offset(a, a->mbox_maxcredit);
}

gni_return_t GNI_SmsgBufferSizeNeeded(gni_smsg_attr_t *attr, unsigned int *size)
{
	*size = size_needed(attr);
	return GNI_RC_SUCCESS;
}

static bool holds_mailbox(const struct registration *r, const gni_smsg_attr_t *a)
{
	return r->writable && r->has_events && covers(r, mailbox_address(a), a->buff_size);
}

gni_return_t GNI_SmsgInit(gni_ep_handle_t ep, gni_smsg_attr_t *local, gni_smsg_attr_t *remote)
{
	CALL(ep, EP);
	REQUIRE(ep->bound && !ep->mailbox, "the endpoint is not bound, or has a mailbox");
	REQUIRE(ep->cq, "the endpoint has no queue");
	REQUIRE(local->mbox_maxcredit == remote->mbox_maxcredit && local->msg_maxsize == remote->msg_maxsize,
		"the two mailboxes differ in shape");
	REQUIRE(local->buff_size >= size_needed(local) && remote->buff_size >= size_needed(remote), "a mailbox is too small");
	struct registration *r = registration_of(cdm->port, local->mem_hndl);
	REQUIRE(r && holds_mailbox(r, local), "the mailbox is not in memory registered with a queue");
	for (struct gni_ep *other = cdm->endpoints; other; other = other->next)
		REQUIRE(!other->mailbox || mailbox_address(&other->ours) + other->ours.buff_size <= mailbox_address(local) ||
				mailbox_address(local) + local->buff_size <= mailbox_address(&other->ours),
			"the mailbox overlaps another");
	r->users++;
	ep->mailbox = r;
	ep->ours = *local;
	ep->theirs = *remote;
	return GNI_RC_SUCCESS;
}

// enter_mailbox locks the peer's port, unless its mailbox has gone.
static bool enter_mailbox(struct gni_ep *ep)
{
	if (!port_enter(ep->port))
		return false;
	struct registration *r = registration_of(ep->port, ep->theirs.mem_hndl);
	if (r)
		REQUIRE(holds_mailbox(r, &ep->theirs), "the peer's mailbox is not in memory registered with a queue");
	else
		port_unlock(ep->port);
	return r;
}

static bool deliver(struct operation *op)
{
	struct gni_ep *ep = op->ep;
	if (!enter_mailbox(ep))
		return false;
	uint64_t address = slot_address(&ep->theirs, op->sequence), found = 0;
	struct slot head = {op->sequence, op->header_length + op->data_length, op->tag};
	bool ok = op->sequence > ep->theirs.mbox_maxcredit || port_read(ep->port, &found, address, sizeof found);
	REQUIRE(!found, "the peer's mailbox was not zeroed");
	// The sequence goes last, in case this process is killed in between.
	ok = ok && port_write(ep->port, address + sizeof head, op->copy, head.length) &&
	     port_write(ep->port, address, &head, sizeof head);
	if (ok)
		queue_notify(ep->port, ep->remote_event);
	port_unlock(ep->port);
	return ok;
}

gni_return_t GNI_SmsgSendWTag(gni_ep_handle_t ep, void *header, uint32_t header_length, void *data,
			      uint32_t data_length, uint32_t id, uint8_t tag)
{
	CALL(ep, EP);
	REQUIRE(ep->mailbox, "the endpoint has no mailbox");
	REQUIRE((uint64_t)header_length + data_length <= ep->theirs.msg_maxsize, "the message is too long");
	REQUIRE(id < 1 << 24 && tag != GNI_SMSG_ANY_TAG, "a message with id %#x and tag %#x", id, tag);
	uint64_t returned;
	port_lock(cdm->port);
	memcpy(&returned, (void *)(uintptr_t)mailbox_address(&ep->ours), sizeof returned);
	port_unlock(cdm->port);
	REQUIRE(returned <= ep->sent, "the mailbox was not zeroed");
	if (ep->sent - returned == ep->theirs.mbox_maxcredit || fault(cdm, 16))
		return GNI_RC_NOT_DONE;

	struct operation *op = queue_start(ep);
	REQUIRE(op, "the local queue would overrun");
	op->header = header, op->header_length = header_length;
	op->data = data, op->data_length = data_length;
	op->id = id, op->tag = tag, op->sequence = ++ep->sent;
	op->copy = allocate(header_length + data_length);
	memcpy(op->copy, header, header_length);
	if (data_length)
		memcpy(op->copy + header_length, data, data_length);
	// Later messages overtake one that has to be sent again, and their events
	// then find nothing.
	op->delivered = !fault(cdm, 8) && deliver(op);
	return GNI_RC_SUCCESS;
}

enum outcome message_finish(struct operation *op)
{
	REQUIRE(!memcmp(op->copy, op->header, op->header_length) &&
			(!op->data_length || !memcmp(op->copy + op->header_length, op->data, op->data_length)),
		"a message's buffer changed before its local event");
	return op->delivered || deliver(op) ? DONE : UNREACHABLE;
}

static struct slot *next_slot(struct gni_ep *ep)
{
	return (struct slot *)(uintptr_t)slot_address(&ep->ours, ep->released + 1);
}

gni_return_t GNI_SmsgGetNextWTag(gni_ep_handle_t ep, void **message, uint8_t *tag)
{
	CALL(ep, EP);
	REQUIRE(ep->mailbox, "the endpoint has no mailbox");
	REQUIRE(!ep->holding, "the last message was not released");
	struct slot *slot = next_slot(ep);
	port_lock(cdm->port);
	uint64_t sequence = slot->sequence;
	port_unlock(cdm->port);
	if (!sequence)
		return GNI_RC_NOT_DONE;
	REQUIRE(sequence == ep->released + 1, "the mailbox was not zeroed, or was overwritten");
	if (*tag != GNI_SMSG_ANY_TAG && *tag != slot->tag)
		return GNI_RC_NO_MATCH;
	*tag = slot->tag;
	*message = slot->bytes;
	ep->holding = true;
	return GNI_RC_SUCCESS;
}

gni_return_t GNI_SmsgRelease(gni_ep_handle_t ep)
{
	CALL(ep, EP);
	REQUIRE(ep->holding, "there is no message to release");
	struct slot *slot = next_slot(ep);
	memset(slot->bytes, 0xDD, slot->length);
	slot->sequence = 0;
	ep->holding = false;
	ep->released++;

	// Credits go back in batches, and only as the local queue is read.
	uint32_t batch = cdm->faulty ? ep->ours.mbox_maxcredit : (ep->ours.mbox_maxcredit + 1u) / 2;
	if (ep->released - ep->returned >= batch && !ep->in_debt) {
		ep->in_debt = true;
		ep->next_debtor = ep->cq->debtors;
		ep->cq->debtors = ep;
		queue_announce(ep->cq);
	}
	return GNI_RC_SUCCESS;
}

// The peer gets no event for its credits, since none is promised.
void message_return_credits(struct gni_cq *cq)
{
	for (struct gni_ep *ep; (ep = cq->debtors); ep->in_debt = false) {
		cq->debtors = ep->next_debtor;
		ep->returned = ep->released;
		if (enter_mailbox(ep)) {
			port_write(ep->port, mailbox_address(&ep->theirs), &ep->returned, sizeof ep->returned);
			port_unlock(ep->port);
		}
	}
}
