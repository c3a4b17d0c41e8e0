//go:build ugni && linux && cgo

#include "binding.h"

static gni_smsg_attr_t attributes(uint16_t credits, uint32_t message_size, struct weft_mailbox m)
{
	return (gni_smsg_attr_t){
		.msg_type = GNI_SMSG_TYPE_MBOX_AUTO_RETRANSMIT,
		.msg_buffer = (void *)(uintptr_t)m.block,
		.buff_size = m.size,
		.mem_hndl = m.handle,
		.mbox_offset = m.offset,
		.mbox_maxcredit = credits,
		.msg_maxsize = message_size,
	};
}

gni_return_t weft_gni_mailbox_size(uint16_t credits, uint32_t message_size, unsigned int *size)
{
	gni_smsg_attr_t attr = attributes(credits, message_size, (struct weft_mailbox){0});
	return GNI_SmsgBufferSizeNeeded(&attr, size);
}

gni_return_t weft_gni_open_mailbox(struct weft_endpoint *e, uint16_t credits, uint32_t message_size,
				   struct weft_mailbox local, struct weft_mailbox remote)
{
	gni_smsg_attr_t ours = attributes(credits, message_size, local);
	gni_smsg_attr_t theirs = attributes(credits, message_size, remote);
	return GNI_SmsgInit(e->ep, &ours, &theirs);
}

// Releasing one message and finding the next take one call from Go.
gni_return_t weft_gni_next(struct weft_endpoint *e)
{
	if (e->message) {
		gni_return_t rc = GNI_SmsgRelease(e->ep);
		if (rc != GNI_RC_SUCCESS)
			return rc;
		e->message = NULL;
	}
	void *message;
	uint8_t tag = GNI_SMSG_ANY_TAG;
	gni_return_t rc = GNI_SmsgGetNextWTag(e->ep, &message, &tag);
	if (rc == GNI_RC_SUCCESS)
		e->message = message;
	return rc;
}
