//go:build ugni && linux && cgo

#include "binding.h"

// An error here means that completions may have been lost.
static gni_return_t poll_local(struct weft_domain *d)
{
	while (d->completed < WEFT_BATCH) {
		gni_cq_entry_t entry = 0;
		gni_return_t rc = GNI_CqGetEvent(d->local, &entry);
		if (rc == GNI_RC_NOT_DONE)
			break;
		if (rc != GNI_RC_SUCCESS && rc != GNI_RC_TRANSACTION_ERROR)
			return rc;
		if (gni_cq_overrun(entry))
			return GNI_RC_ERROR_RESOURCE;

		struct weft_completion c = {.entry = entry, .failed = rc != GNI_RC_SUCCESS};
		if (gni_cq_get_type(entry) == GNI_CQ_EVENT_TYPE_SMSG) {
			c.id = gni_cq_get_msg_id(entry);
		} else {
			gni_post_descriptor_t *descriptor = NULL;
			rc = GNI_GetCompleted(d->local, entry, &descriptor);
			if (rc != GNI_RC_SUCCESS && rc != GNI_RC_TRANSACTION_ERROR)
				return rc;
			c.id = descriptor - d->descriptors;
			c.is_post = true;
			c.failed |= rc != GNI_RC_SUCCESS;
		}
		uint32_t recoverable = 0;
		if (c.failed && GNI_CqErrorRecoverable(entry, &recoverable) == GNI_RC_SUCCESS)
			c.recoverable = recoverable;
		d->completions[d->completed++] = c;
	}
	return GNI_RC_SUCCESS;
}

// A remote event only says which mailbox to read, so reading them all makes up
// for any trouble here. The queue is emptied first, to make room again.
static void poll_remote(struct weft_domain *d)
{
	for (int i = 0; i < (d->overrun ? 2 * WEFT_REMOTE_EVENTS : WEFT_BATCH); i++) {
		gni_cq_entry_t entry = 0;
		gni_return_t rc = GNI_CqGetEvent(d->remote, &entry);
		if (rc == GNI_RC_NOT_DONE)
			return;
		if (rc != GNI_RC_SUCCESS || gni_cq_overrun(entry))
			d->overrun = true;
		if (!d->overrun)
			d->senders[d->arrived++] = gni_cq_get_inst_id(entry);
	}
}

// The local queue is read even when nothing is outstanding, since the credits
// that a receiver returns complete there.
gni_return_t weft_gni_poll(struct weft_domain *d)
{
	d->completed = d->arrived = 0;
	d->overrun = false;
	poll_remote(d);
	return poll_local(d);
}
