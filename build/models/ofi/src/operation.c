// Messages, RMA and atomics, and their completions. The tables have only the calls that are checked.

#include "model.h"

#include <time.h>

// The provider owns a pending operation's context, and shows it by filling that with a pattern.
enum { PATTERN = 0xA5 };

static struct operation **find(struct domain *d, void *context)
{
	struct operation **link = &d->operations;
	while (*link != NULL && (*link)->context != context)
		link = &(*link)->next;
	return link;
}

// refuses reports whether an operation on a peer gets -FI_EAGAIN, as one in seven does for no reason.
static bool refuses(struct domain *d, size_t n)
{
	require(n <= MAX_MESSAGE, "an operation is longer than max_msg_size");
	return ++d->starts % 7 == 0 || has_fault("unreachable");
}

// started records an operation, if status says that the real provider has taken it.
static ssize_t started(struct domain *d, ssize_t status, void *context, struct region *region, enum kind kind)
{
	if (status != 0)
		return status;
	require(context != NULL && *find(d, context) == NULL, "a context is missing, or in use");
	struct operation *op = malloc(sizeof *op);
	*op = (struct operation){d->operations, context, region, kind};
	d->operations = op;
	if (profile->mode & FI_CONTEXT2)
		memset(context, PATTERN, sizeof(struct fi_context2));
	return 0;
}

static void complete(struct domain *d, void *context)
{
	struct operation **link = find(d, context), *op = *link;
	if (op == NULL) // an error of no operation
		return;
	for (size_t i = 0; profile->mode & FI_CONTEXT2 && i < sizeof(struct fi_context2); i++)
		require(((unsigned char *)context)[i] == PATTERN, "a pending operation's context was written");
	*link = op->next;
	free(op);
}

// check_message is check_local for a message. cxi ignores its descriptor, and looks in its cache.
static struct region *check_message(struct domain *d, const void *buf, size_t n, void *desc, uint64_t access)
{
	struct region *r = check_local(d, buf, n, desc, access);
	require(!is_provider("cxi") || (r != NULL && r->cached), "cxi would register a message's buffer again");
	return r;
}

static ssize_t post_receive(struct fid_ep *ep, void *buf, size_t n, void *desc, fi_addr_t from, void *context)
{
	ENTER(ep->msg, msg_calls);
	struct region *r = check_message(d, buf, n, desc, FI_RECV);
	return started(d, d->real_msg->recv(ep, buf, n, NULL, from, context), context, r, RECEIVE);
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *msg, uint64_t flags)
{
	ENTER(ep->msg, msg_calls);
	require(msg->iov_count == 1, "a message has several buffers");
	struct region *r = check_message(d, msg->msg_iov->iov_base, msg->msg_iov->iov_len, msg->desc[0], FI_SEND);
	if (refuses(d, msg->msg_iov->iov_len))
		return -FI_EAGAIN;
	struct fi_msg real = *msg;
	real.desc = NULL;
	return started(d, d->real_msg->sendmsg(ep, &real, flags), msg->context, r, OTHER);
}

static ssize_t send_buffer(struct fid_ep *ep, const void *buf, size_t n, void *desc, fi_addr_t to, void *context)
{
	struct iovec local = {(void *)buf, n};
	struct fi_msg msg = {.msg_iov = &local, .desc = &desc, .iov_count = 1, .addr = to, .context = context};
	return send_message(ep, &msg, FI_COMPLETION);
}

static ssize_t inject(struct fid_ep *ep, const void *buf, size_t n, fi_addr_t to)
{
	ENTER(ep->msg, msg_calls);
	require(n <= real_info->tx_attr->inject_size, "an injected message is longer than inject_size");
	if (refuses(d, n))
		return -FI_EAGAIN;
	ssize_t status = d->injects == 9 && has_fault("lose") ? 0 : d->real_msg->inject(ep, buf, n, to);
	if (status == 0 && d->injects == 0 && is_provider("efa"))
		report_event(d);
	d->injects += status == 0;
	return status;
}

static ssize_t copy(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags, uint64_t access)
{
	ENTER(ep->rma, rma_calls);
	require(msg->iov_count == 1 && msg->rma_iov_count == 1, "a transfer has several buffers");
	require(access == FI_READ || flags & FI_DELIVERY_COMPLETE, "a write's completion would not show that its data is visible");
	struct region *r = check_local(d, msg->msg_iov->iov_base, msg->msg_iov->iov_len, msg->desc[0], access);
	struct fi_rma_iov remote = *msg->rma_iov;
	translate_remote(&remote.addr, &remote.key);
	if (refuses(d, remote.len))
		return -FI_EAGAIN;
	struct fi_msg_rma real = *msg;
	real.desc = NULL;
	real.rma_iov = &remote;
	ssize_t status = (access == FI_READ ? d->real_rma->readmsg : d->real_rma->writemsg)(ep, &real, flags);
	return started(d, status, msg->context, r, access == FI_READ ? READ : OTHER);
}

static ssize_t read_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return copy(ep, msg, flags, FI_READ);
}

static ssize_t write_remote(struct fid_ep *ep, const struct fi_msg_rma *msg, uint64_t flags)
{
	return copy(ep, msg, flags, FI_WRITE);
}

// update is both kinds of fetching atomic. Only one has compare.
static ssize_t update(struct fid_ep *ep, const struct fi_msg_atomic *msg, const struct fi_ioc *compare, void **compare_desc,
		      size_t compare_count, struct fi_ioc *result, void **result_desc, size_t result_count, uint64_t flags)
{
	ENTER(ep->atomic, atomic_calls);
	require(msg->iov_count == 1 && msg->rma_iov_count == 1 && result_count == 1, "an atomic has several buffers");
	require(flags & FI_COMPLETION, "an atomic does not ask for a completion");
	require(flags & FI_DELIVERY_COMPLETE, "an atomic's completion would not show that its update is visible");
	if (d->match_events) // cxi has no such completion for a region with events
		return -FI_EINVAL;
	size_t n = msg->msg_iov->count * (msg->datatype == FI_UINT32 ? 4 : 8);
	check_local(d, msg->msg_iov->addr, n, msg->desc[0], FI_WRITE);
	if (compare != NULL)
		check_local(d, compare->addr, n, compare_desc[0], FI_WRITE);
	struct region *r = check_local(d, result->addr, n, result_desc[0], FI_READ);
	struct fi_rma_ioc remote = *msg->rma_iov;
	translate_remote(&remote.addr, &remote.key);
	if (refuses(d, n))
		return -FI_EAGAIN;
	void *no_desc = NULL;
	struct fi_msg_atomic real = *msg;
	real.desc = &no_desc;
	real.rma_iov = &remote;
	ssize_t status = compare != NULL ?
		d->real_atomic->compwritemsg(ep, &real, compare, &no_desc, compare_count, result, &no_desc, 1, flags) :
		d->real_atomic->readwritemsg(ep, &real, result, &no_desc, 1, flags);
	return started(d, status, msg->context, r, OTHER);
}

static ssize_t fetch(struct fid_ep *ep, const struct fi_msg_atomic *msg, struct fi_ioc *result, void **result_desc,
		     size_t result_count, uint64_t flags)
{
	return update(ep, msg, NULL, NULL, 0, result, result_desc, result_count, flags);
}

void wrap_operations(struct domain *d, struct fid_ep *ep)
{
	d->real_msg = ep->msg;
	d->real_rma = ep->rma;
	d->real_atomic = ep->atomic;
	d->msg_calls = (struct fi_ops_msg){.recv = post_receive, .send = send_buffer, .sendmsg = send_message, .inject = inject};
	d->rma_calls = (struct fi_ops_rma){.readmsg = read_remote, .writemsg = write_remote};
	d->atomic_calls = (struct fi_ops_atomic){
		.readwritemsg = fetch, .compwritemsg = update,
		.readwritevalid = ep->atomic->readwritevalid, .compwritevalid = ep->atomic->compwritevalid,
	};
	ep->msg = &d->msg_calls;
	ep->rma = &d->rma_calls;
	ep->atomic = &d->atomic_calls;
}

static void reverse(struct fi_cq_msg_entry *first, struct fi_cq_msg_entry *last)
{
	for (; first < last; first++, last--) {
		struct fi_cq_msg_entry kept = *first;
		*first = *last;
		*last = kept;
	}
}

// read_to_repeat reads one completion. It turns that of the first read into several errors.
static ssize_t read_to_repeat(struct domain *d, struct fi_cq_msg_entry *entry)
{
	ssize_t count = d->real_cq->read(d->cq, entry, 1);
	if (count <= 0)
		return count;
	bool is_read = (*find(d, entry->op_context))->kind == READ;
	complete(d, entry->op_context);
	if (!is_read)
		return count;
	d->failed_read = entry->op_context;
	d->repeats = 3;
	d->repeat_is_due = false;
	return -FI_EAVAIL;
}

static ssize_t read_queue(struct fid_cq *cq, void *buf, size_t room)
{
	ENTER(cq->ops, cq_calls);
	struct fi_cq_msg_entry *entries = buf;
	if (d->repeats > 0)
		return -FI_EAVAIL;
	if (d->repeat_is_due)
		return read_to_repeat(d, entries);
	ssize_t count = d->real_cq->read(cq, entries, room);
	if (count == -FI_EAVAIL && profile->hides_errors) {
		struct fi_cq_err_entry hidden = {0};
		d->real_cq->readerr(cq, &hidden, 0);
		struct operation *op = *find(d, hidden.op_context);
		if (op != NULL && op->kind == READ)
			op->kind = OTHER;
		return -FI_EAGAIN;
	}
	if (count > 0 && profile->reorders) {
		for (ssize_t more; (size_t)count < room && (more = d->real_cq->read(cq, entries + count, room - count)) > 0;)
			count += more;
		reverse(entries, entries + count - 1);
	}
	for (ssize_t i = 0; i < count; i++)
		complete(d, entries[i].op_context);
	return count;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
	ENTER(cq->ops, cq_calls);
	if (d->repeats > 0) {
		d->repeats--;
		*entry = (struct fi_cq_err_entry){.op_context = d->failed_read, .err = FI_EHOSTUNREACH};
		return 1;
	}
	ssize_t count = d->real_cq->readerr(cq, entry, flags);
	if (count > 0)
		complete(d, entry->op_context);
	return count;
}

static bool is_reading(const struct domain *d)
{
	const struct operation *op = d->operations;
	while (op != NULL && op->kind != READ)
		op = op->next;
	return op != NULL;
}

// The real provider of libfabric 1.17 crashes if it is closed in the middle of a read.
void finish_reads(struct domain *d)
{
	for (time_t start = time(NULL); is_reading(d) && time(NULL) - start < 10;)
		if (read_queue(d->cq, &(struct fi_cq_msg_entry){0}, 1) == -FI_EAVAIL)
			read_error(d->cq, &(struct fi_cq_err_entry){0}, 0);
}

void wrap_queue(struct domain *d, struct fid_cq *cq)
{
	d->cq = cq;
	d->repeat_is_due = has_fault("repeat");
	d->real_cq = cq->ops;
	d->cq_calls = *cq->ops;
	d->cq_calls.read = read_queue;
	d->cq_calls.readerr = read_error;
	cq->ops = &d->cq_calls;
}
