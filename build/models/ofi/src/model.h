// A model of the providers cxi, efa and opx. It is preloaded in front of the real libfabric, and
// moves its data through tcp;ofi_rxm on loopback. It demands every mode of the provider that it
// stands for, and aborts on a breach.
//
//	WEFTTEST_OFI_MODEL  a name in the table of provider.c
//	WEFTTEST_OFI_FAULT  domain:      the domain does not open
//	                    register:    no buffer of the program's can be registered
//	                    unreachable: every operation on a peer is refused
//	                    lose:        the tenth injected message vanishes
//	                    exhausted:   efa runs out of buffers after its first injected message
//	                    repeat:      the first read fails, and is reported once for each of its packets
//	                    monitor:     another library has imported a memory monitor
//
// The objects are the real provider's, with copies of their tables of calls. Each copy lies in a
// record of the model's, which is how a call finds that record.

#ifndef MODEL_H
#define MODEL_H

#define _GNU_SOURCE
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

struct profile {
	const char *name, *provider;
	uint64_t mode;
	int mr_mode;
	size_t key_size;
	size_t max_regions;
	uint32_t wait_fd;   // the version from which its queue's descriptor works; zero if it has none
	bool reorders;      // operations complete out of order
	bool hides_errors;  // an operation on a dead peer never completes
	bool takes_signals; // as it opens an endpoint
	const char *setting, *value; // that it needs in the environment; any value, if that is NULL
};

enum { NO_VERSION = FI_VERSION(1000, 0) }; // later than any

// Far less than any real provider's, so that tests have their transfers cut.
enum { MAX_MESSAGE = 300000 };

struct region {
	struct fid_mr mr;
	struct fid_mr *real;
	struct domain *domain;
	struct region *next;
	uintptr_t start, end;
	uint64_t access, key;
	bool bound, enabled;
	bool cached; // the provider keeps its pages until the domain closes
};

// An operation is pending until the caller has read its completion.
struct operation {
	struct operation *next;
	void *context;
	struct region *region; // of its local buffer, or NULL
	enum kind { RECEIVE, READ, OTHER } kind; // a read whose error has been hidden becomes OTHER
};

// A domain has one queue and one endpoint.
struct domain {
	pthread_mutex_t lock; // never waited for: it finds two threads in one domain
	struct fid_domain *real;
	struct fid_ep *ep; // NULL unless it is open
	struct fid_cq *cq;
	struct events *events; // NULL unless they are bound
	struct region *regions;
	struct operation *operations;
	unsigned starts, injects;
	bool repeat_is_due; // the fault "repeat" has yet to fail a read
	void *failed_read;  // that read's context
	int repeats;        // how many more times it is reported
	uint16_t last_key;
	bool has_cache;    // of registrations
	bool hybrid;       // cxi has been asked to use descriptors
	bool match_events; // cxi's regions have events, as with a site's FI_CXI_MR_MATCH_EVENTS

	struct fi_ops domain_fid, ep_fid;
	struct fi_ops_domain domain_calls;
	struct fi_ops_mr mr_calls;
	struct fi_ops_cq cq_calls;
	struct fi_ops_msg msg_calls;
	struct fi_ops_rma rma_calls;
	struct fi_ops_atomic atomic_calls;

	struct fi_ops *real_domain_fid, *real_ep_fid;
	struct fi_ops_domain *real_domain;
	struct fi_ops_mr *real_mr;
	struct fi_ops_cq *real_cq;
	struct fi_ops_msg *real_msg;
	struct fi_ops_rma *real_rma;
	struct fi_ops_atomic *real_atomic;
};

// ENTER declares d, the domain that has this table of calls, and holds it until the function returns.
#define ENTER(table, field) \
	struct domain *d __attribute__((cleanup(leave))) = enter(container_of(table, struct domain, field))

// provider.c
extern const struct profile *profile;
extern struct fi_info *real_info;
void require(bool ok, const char *breach);
bool is_provider(const char *name);
bool has_fault(const char *name);

// domain.c
struct domain *enter(struct domain *d);
void leave(struct domain **d);
void wrap_domain(struct fid_domain *real);

// event.c
int open_events(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq, void *context);
void bind_events(struct domain *d, struct fid *eq);
void report_event(struct domain *d);

// memory.c
void wrap_memory(struct domain *d);
struct region *check_local(struct domain *d, const void *buf, size_t n, void *desc, uint64_t access);
void translate_remote(uint64_t *address, uint64_t *key);

// monitor.c
void start_monitors(void);
bool has_cache(void);
bool may_cache(const void *buf, size_t n);

// operation.c
void wrap_operations(struct domain *d, struct fid_ep *ep);
void wrap_queue(struct domain *d, struct fid_cq *cq);
void finish_reads(struct domain *d);

#pragma GCC visibility pop

#endif
