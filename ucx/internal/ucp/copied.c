//go:build ucx && linux && cgo

// A datatype of plain bytes that UCX can reach only through these functions. So it copies
// them, in pieces, and never registers their memory.

#include "binding.h"

#include <stdlib.h>
#include <string.h>

struct bytes {
	char *start;
	size_t length;
};

static void *start_unpack(void *context, void *buffer, size_t count)
{
	struct bytes *b = malloc(sizeof *b);
	if (b == NULL)
		abort(); // UCX has no way to be told
	*b = (struct bytes){buffer, count};
	return b;
}

static void *start_pack(void *context, const void *buffer, size_t count)
{
	return start_unpack(context, (void *)buffer, count);
}

static size_t packed_size(void *state)
{
	return ((struct bytes *)state)->length;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
	const struct bytes *b = state;
	size_t n = b->length - offset < room ? b->length - offset : room;
	memcpy(to, b->start + offset, n);
	return n;
}

static ucs_status_t unpack(void *state, size_t offset, const void *from, size_t n)
{
	const struct bytes *b = state;
	if (offset + n > b->length)
		return UCS_ERR_MESSAGE_TRUNCATED;
	memcpy(b->start + offset, from, n);
	return UCS_OK;
}

ucs_status_t weft_make_copied(ucp_datatype_t *type)
{
	static const ucp_generic_dt_ops_t ops = {
		.start_pack = start_pack,
		.start_unpack = start_unpack,
		.packed_size = packed_size,
		.pack = pack,
		.unpack = unpack,
		.finish = free,
	};
	return ucp_dt_create_generic(&ops, NULL, type);
}
