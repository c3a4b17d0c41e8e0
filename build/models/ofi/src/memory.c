// Registration, under each bit of mr_mode. The real provider needs none of them: it takes the
// caller's keys, and offsets.

#include "model.h"

#include <sys/mman.h>
#include <unistd.h>

// A key of the provider's is the real key above the region's address. So a peer can turn a
// virtual address into an offset, and a key that the caller has asked for is of no use.
enum { ADDRESS_BITS = 48 };

static bool has(int bit)
{
	return profile->mr_mode & bit;
}

static void check_allocated(const struct region *r)
{
	uintptr_t first = r->start & -(uintptr_t)getpagesize();
	require(!has(FI_MR_ALLOCATED) || msync((void *)first, r->end - first, MS_ASYNC) == 0, "a region's pages are not mapped");
}

static int close_region(struct fid *fid)
{
	struct region *r = container_of(fid, struct region, mr.fid);
	ENTER(&r->domain->mr_calls, mr_calls);
	check_allocated(r);
	for (struct operation *op = d->operations; op != NULL; op = op->next) {
		// A region that is bound must close before its endpoint, whatever a dead peer has left pending.
		require(op->region != r || (r->bound && op->kind != RECEIVE), "a region is closed under a pending operation");
		if (op->region == r)
			op->region = NULL;
	}
	struct region **link = &d->regions;
	while (*link != r)
		link = &(*link)->next;
	*link = r->next;
	int status = fi_close(&r->real->fid);
	free(r);
	return status;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags)
{
	struct region *r = container_of(fid, struct region, mr.fid);
	require(has(FI_MR_ENDPOINT) && r->domain->ep != NULL && to == &r->domain->ep->fid, "a region is bound without need");
	r->bound = true;
	return 0;
}

static void enable(struct region *r)
{
	r->enabled = true;
	r->mr.key = r->key;
	r->mr.mem_desc = r;
}

static int control_region(struct fid *fid, int command, void *argument)
{
	struct region *r = container_of(fid, struct region, mr.fid);
	require(command == FI_ENABLE && r->bound, "a region is enabled before it is bound");
	enable(r);
	return 0;
}

static struct fi_ops region_calls = {
	.size = sizeof region_calls, .close = close_region, .bind = bind_region, .control = control_region,
};

static int register_region(struct fid *fid, const void *buf, size_t n, uint64_t access, uint64_t offset, uint64_t key,
			   uint64_t flags, struct fid_mr **mr, void *context)
{
	ENTER(fid->ops, domain_fid);
	if (has_fault("register") && !(access & (FI_RECV | FI_REMOTE_WRITE)))
		return -FI_ENOMEM;
	struct region r = {
		.mr = {.fid = {.fclass = FI_CLASS_MR, .ops = &region_calls}, .key = FI_KEY_NOTAVAIL},
		.domain = d, .next = d->regions, .start = (uintptr_t)buf, .end = (uintptr_t)buf + n, .access = access, .key = key,
	};
	check_allocated(&r);
	r.cached = d->has_cache && may_cache(buf, n);
	require(!r.cached || access & FI_RECV, "the cache keeps memory that may go before the domain");
	require(has(FI_MR_PROV_KEY) || profile->key_size == 8 || key >> 8 * profile->key_size == 0, "a key is too long");
	int status;
	do {
		if (has(FI_MR_PROV_KEY)) {
			key = ++d->last_key;
			r.key = key << ADDRESS_BITS | r.start;
		}
		status = d->real_mr->reg(fid, buf, n, access, offset, key, flags, &r.real, context);
	} while (status == -FI_ENOKEY && has(FI_MR_PROV_KEY));
	if (status != 0)
		return status;
	d->regions = memcpy(malloc(sizeof r), &r, sizeof r);
	if (!has(FI_MR_ENDPOINT))
		enable(d->regions);
	*mr = &d->regions->mr;
	return 0;
}

void wrap_memory(struct domain *d)
{
	d->real_mr = d->real->mr;
	d->mr_calls = (struct fi_ops_mr){.size = sizeof d->mr_calls, .reg = register_region};
	d->real->mr = &d->mr_calls;
}

// check_local returns the region of a local buffer, or NULL if it may have none and has none.
struct region *check_local(struct domain *d, const void *buf, size_t n, void *desc, uint64_t access)
{
	if (desc == NULL) {
		require(!has(FI_MR_LOCAL), "a local buffer has no descriptor");
		return NULL;
	}
	struct region *r = d->regions;
	while (r != NULL && r != desc)
		r = r->next;
	require(r != NULL, "a descriptor is of no open region");
	require((uintptr_t)buf >= r->start && (uintptr_t)buf + n <= r->end, "a local buffer is outside its region");
	require(r->access & access, "a region lacks the access that its use needs");
	require(d->hybrid || !is_provider("cxi"), "cxi has not been asked to use descriptors");
	return r;
}

// translate_remote turns a peer's address and key into the real provider's, which checks the rest.
void translate_remote(uint64_t *address, uint64_t *key)
{
	require(*key != FI_KEY_NOTAVAIL, "a key was read before its region was enabled");
	uint64_t start = 0;
	if (has(FI_MR_PROV_KEY)) {
		start = *key & ((1ULL << ADDRESS_BITS) - 1);
		*key >>= ADDRESS_BITS;
		require(start != 0 && *key != 0, "a key is not the provider's");
	}
	if (has(FI_MR_VIRT_ADDR)) {
		require(*address >= start, "an offset is given for a virtual address");
		*address -= start;
	}
	require(*address >> 36 == 0, "a virtual address is given for an offset");
}
