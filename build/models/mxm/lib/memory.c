// Mapped memory, and accesses at their target.

#include "model.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_REGIONS = 1024 }; // with faults

mxm_mem_key_t mxm_empty_mem_key;

static struct region *region_at(mxm_h ctx, const char *start)
{
	struct region *r;
	LIST_FOREACH(r, &ctx->regions, link)
		if (r->start == start)
			return r;
	violation("no memory is mapped at %p", (void *)start);
}

mxm_error_t mxm_mem_map(mxm_h ctx, void **address, size_t *length, unsigned flags, mxm_mem_key_t *remote, size_t offset)
{
	char *start = *address;
	size_t page = sysconf(_SC_PAGESIZE);
	REQUIRE(start != NULL && *length > 0 && flags == 0 && remote == NULL && offset == 0,
	        "mxm_mem_map of something other than the caller's own memory");
	REQUIRE((uintptr_t)start % page == 0 && *length % page == 0, "mxm_mem_map of part of a page");

	enter(ctx);
	int count = 0;
	struct region *r;
	LIST_FOREACH(r, &ctx->regions, link) {
		REQUIRE(start + *length <= r->start || r->start + r->length <= start, "mapped regions overlap");
		count++;
	}
	bool refused = failing(ctx, "mxm_mem_map") || (ctx->random != 0 && count >= MAX_REGIONS);
	if (!refused) {
		r = allocate(sizeof *r);
		*r = (struct region){.start = start, .length = *length, .key = unique()};
		LIST_INSERT_HEAD(&ctx->regions, r, link);
	}
	leave(ctx);
	return refused ? MXM_ERR_NO_MEMORY : MXM_OK;
}

// A key is one number, repeated to fill it.
mxm_error_t mxm_mem_get_key(mxm_h ctx, void *address, mxm_mem_key_t *key)
{
	enter(ctx);
	uint64_t number = region_at(ctx, address)->key;
	for (size_t at = 0; at < sizeof *key; at += sizeof number)
		memcpy(key->reserved + at, &number, sizeof number);
	leave(ctx);
	return MXM_OK;
}

uint64_t key_of(const mxm_mem_key_t *key)
{
	uint64_t number;
	REQUIRE(key != NULL && memcmp(key->reserved, key->reserved + sizeof number, sizeof *key - sizeof number) == 0,
	        "a memory key is missing or damaged");
	memcpy(&number, key->reserved, sizeof number);
	return number;
}

mxm_error_t mxm_mem_unmap(mxm_h ctx, void *address, size_t length, unsigned flags)
{
	enter(ctx);
	struct region *r = region_at(ctx, address);
	REQUIRE(length == r->length && flags == 0, "mxm_mem_unmap of something other than one whole region");
	REQUIRE(msync(address, length, MS_ASYNC) == 0, "memory was released while it was mapped");
	LIST_REMOVE(r, link);
	free(r);
	leave(ctx);
	return MXM_OK;
}

char *reach(mxm_conn_h conn, const struct frame *f, size_t length)
{
	REQUIRE(conn->transport > MXM_TL_SHM, "one-sided access over the self or shm transport");
	if (length == 0)
		return NULL;
	struct region *r;
	LIST_FOREACH(r, &conn->ep->ctx->regions, link) {
		if (r->key == f->key) {
			size_t offset = f->address - (uintptr_t)r->start;
			REQUIRE(offset <= r->length && length <= r->length - offset, "an access lies outside its region");
			return r->start + offset;
		}
	}
	violation("an access has a stale or empty key");
}

// It is not atomic against the target's own processor.
uint64_t apply_atomic(mxm_conn_h conn, const struct frame *f)
{
	char *word = reach(conn, f, f->length);
	uint64_t old = 0;
	memcpy(&old, word, f->length);
	uint64_t next = f->tag == MXM_REQ_OP_ATOMIC_FADD ? old + f->value : f->operand;
	if (f->tag != MXM_REQ_OP_ATOMIC_CSWAP || old == f->value)
		memcpy(word, &next, f->length);
	return old;
}
