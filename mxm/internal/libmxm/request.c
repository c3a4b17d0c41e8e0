//go:build mxm && linux && cgo

// Filling in MXM's request for each operation.

#include <string.h>

#include "binding.h"

static mxm_req_base_t base(struct weft_mxm_slot *s, uintptr_t conn, int queue, char *buffer, size_t length)
{
	return (mxm_req_base_t){
		.state = MXM_REQ_NEW,
		.mq = s->context->queues[queue],
		.conn = (mxm_conn_h)conn,
		.data_type = MXM_REQ_DATA_BUFFER,
		.data.buffer = {.ptr = buffer, .length = length},
		.context = s,
		.completed_cb = weft_mxm_completed,
	};
}

static mxm_send_req_t *outgoing(struct weft_mxm_slot *s, int opcode, mxm_req_base_t base)
{
	s->receiving = false;
	s->request.send = (mxm_send_req_t){.base = base, .opcode = opcode};
	return &s->request.send;
}

// A message is matched under the id of the queue that it is sent on.
int weft_mxm_send(struct weft_mxm_slot *s, uintptr_t conn, int queue, char *buffer, size_t length,
                  uint32_t tag, uint32_t source, bool sync, bool awaited)
{
	int opcode = sync ? MXM_REQ_OP_SEND_SYNC : MXM_REQ_OP_SEND;
	mxm_send_req_t *r = outgoing(s, opcode, base(s, conn, queue, buffer, length));
	r->flags = awaited ? MXM_REQ_SEND_FLAG_BLOCKING : 0;
	r->op.send.tag = tag;
	r->op.send.imm_data = source;
	return weft_mxm_start(s, 0);
}

int weft_mxm_recv(struct weft_mxm_slot *s, uintptr_t conn, int queue, char *buffer, size_t length,
                  uint32_t tag, uint32_t mask, uintptr_t claimed)
{
	s->receiving = true;
	s->message.queue = queue;
	s->request.recv = (mxm_recv_req_t){.base = base(s, conn, queue, buffer, length), .tag = tag, .tag_mask = mask};
	return weft_mxm_start(s, claimed);
}

int weft_mxm_access(struct weft_mxm_slot *s, uintptr_t conn, int opcode, char *buffer, size_t length,
                    uint64_t address)
{
	mxm_send_req_t *r = outgoing(s, opcode, base(s, conn, 0, buffer, length));
	r->op.mem.remote_vaddr = address;
	r->op.mem.remote_mkey = &s->key;
	return weft_mxm_start(s, 0);
}

// The two swaps take the new value from the buffer, where the old one replaces
// it, so the buffer is always the slot's. The request's value is the addend or
// the comparand.
int weft_mxm_atomic(struct weft_mxm_slot *s, uintptr_t conn, int opcode, size_t width, uint64_t address,
                    uint64_t operand, uint64_t compare)
{
	mxm_send_req_t *r = outgoing(s, opcode, base(s, conn, 0, (char *)s->data, width));
	uint64_t value = opcode == MXM_REQ_OP_ATOMIC_CSWAP ? compare : operand;
	uint32_t narrow = operand;
	memcpy(s->data, width == 4 ? (void *)&narrow : (void *)&operand, width);
	r->op.atomic.remote_vaddr = address;
	r->op.atomic.remote_mkey = &s->key;
	r->op.atomic.value = width == 4 ? (uint32_t)value : value;
	r->op.atomic.order = width == 4 ? MXM_ATOMIC_OP_ORDER_32BIT : MXM_ATOMIC_OP_ORDER_64BIT;
	return weft_mxm_start(s, 0);
}

// MXM has no call to flush. An empty put that waits its turn, and then for an
// acknowledgement, does the same.
int weft_mxm_fence(struct weft_mxm_slot *s, uintptr_t conn)
{
	mxm_send_req_t *r = outgoing(s, MXM_REQ_OP_PUT_SYNC, base(s, conn, 0, NULL, 0));
	r->flags = MXM_REQ_SEND_FLAG_FENCE;
	r->op.mem.remote_mkey = &mxm_empty_mem_key;
	return weft_mxm_start(s, 0);
}

struct weft_mxm_message weft_mxm_probe(struct weft_mxm_context *c, uintptr_t conn, int queue, uint32_t tag,
                                       uint32_t mask, bool claim)
{
	mxm_recv_req_t r = {
		.base = {.state = MXM_REQ_NEW, .mq = c->queues[queue], .conn = (mxm_conn_h)conn},
		.tag = tag,
		.tag_mask = mask,
	};
	mxm_message_h handle = NULL;
	mxm_error_t status = claim ? mxm_req_mprobe(&r, &handle) : mxm_req_probe(&r);
	return (struct weft_mxm_message){
		.handle = (uintptr_t)handle,
		.length = r.completion.sender_len,
		.tag = r.completion.sender_tag,
		.source = r.completion.sender_imm,
		.queue = queue,
		.found = status == MXM_OK,
	};
}

struct weft_mxm_message weft_mxm_claim_any(struct weft_mxm_context *c, int first_queue)
{
	struct weft_mxm_message m = {0};
	for (int queue = first_queue; queue < WEFT_MXM_QUEUES && !m.found; queue++)
		m = weft_mxm_probe(c, 0, queue, 0, 0, true);
	return m;
}
