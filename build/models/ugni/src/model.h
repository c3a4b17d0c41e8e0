// A model of libugni for tests, in which a device's address is a process id.
//
// Each attached domain has a nameless file, its port, which peers map. It holds
// what a device would: registrations, remote events and datagrams. A sender moves
// the data itself, straight into or out of the peer's process.
//
// The model is stricter than the hardware. It aborts on any use that uGNI
// forbids or that is not known to work, and it does everything as late as it
// may. docs/ugni.md lists the variables that steer it.
#ifndef MODEL_H
#define MODEL_H

#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>
#include <time.h>

#include <gni_pub.h>

#pragma GCC visibility push(hidden)

enum {
	MAX_REGISTRATIONS = 4096,
	MAX_DATAGRAMS = 1024,
	MAX_REMOTE_EVENTS = 1 << 16,
};

// device.c

#define REQUIRE(condition, ...) ((condition) ? (void)0 : misuse(__func__, __VA_ARGS__))
_Noreturn void misuse(const char *where, const char *format, ...) __attribute__((format(printf, 2, 3)));
void *allocate(size_t size);
const char *setting(const char *name);
uint64_t number(const char *name, uint64_t otherwise);
bool is_aries(void);

// port.c

struct registration {
	uint64_t serial; // zero while it is free
	uint64_t address, length;
	bool writable, relaxed, has_events;
	int users; // the owner's posts and mailboxes
};

struct datagram {
	bool used, bound, cancelled;
	uint64_t id;
	gni_post_state_t state;
	uint32_t peer; // whom it is bound to, or has met
	uint32_t peer_address;
	struct port *route; // the owner's mapping of the port that it is bound to, or NULL
	uint16_t length, answer_length;
	uint8_t data[GNI_DATAGRAM_MAXSIZE], answer[GNI_DATAGRAM_MAXSIZE];
};

struct port {
	pthread_mutex_t lock; // guards all below nonce
	pid_t pid;
	int file, claim; // the owner's descriptors
	uint64_t nonce_address, nonce; // a word of the owner's, which a reused pid lacks

	bool open;
	bool sleepers;	  // a thread of the owner's waits for changes to move on
	uint32_t changes; // a futex
	uint32_t event_limit, first_event, event_count;
	bool overrun;
	int datagram_count;
	struct datagram datagrams[MAX_DATAGRAMS];
	struct registration registrations[MAX_REGISTRATIONS];
	uint32_t events[MAX_REMOTE_EVENTS];
};

struct port *port_create(uint32_t instance, uint64_t *nonce);
void port_destroy(struct port *p);
struct port *port_map(uint32_t address, uint32_t instance);
void port_unmap(struct port *p);
void port_lock(struct port *p);
void port_unlock(struct port *p);
bool port_enter(struct port *p);
void port_signal_locked(struct port *p);
bool port_sleep_locked(struct port *p, const struct timespec *deadline);
bool port_read(struct port *p, void *to, uint64_t from, size_t n);
bool port_write(struct port *p, uint64_t to, const void *from, size_t n);

// domain.c

enum magic { CDM = 0x63646d21, NIC = 0x6e696321, CQ = 0x63712121, EP = 0x65702121 };

// Every handle starts with this.
struct object {
	enum magic magic;
	struct gni_cdm *cdm;
};

struct gni_nic {
	struct object object;
};

struct gni_cdm {
	struct object object;
	struct gni_nic nic;
	atomic_flag busy;
	atomic_int waiters; // threads in a blocking call, which may run beside any other
	pthread_mutex_t routes; // held to follow a datagram's route, or to unmap one; taken before any port's lock
	uint32_t instance, cookie;
	uint64_t nonce;
	struct port *port; // NULL until attached
	bool aries;

	bool faulty, endless_waits;
	uint64_t random;
	int refusals; // of registrations, in a row
	int registration_limit;
	uint64_t failing_atomic, overrunning_event; // count down to a planned fault
	bool wrecked;				    // completions were lost, so leaks are excused

	uint64_t serial;
	int registrations, queues;
	struct gni_ep *endpoints;
	struct gni_cq *remote_queue;
};

// CALL checks a handle, and that the call has its domain to itself until it returns.
#define CALL(handle, kind) \
	__attribute__((cleanup(leave))) struct gni_cdm *cdm = enter(__func__, (struct object *)(handle), kind)
struct gni_cdm *enter(const char *call, struct object *o, enum magic kind);
void leave(struct gni_cdm **cdm);
uint32_t draw(struct gni_cdm *cdm, uint32_t n);
bool fault(struct gni_cdm *cdm, uint32_t one_in);

// queue.c

enum outcome { DONE, TRANSIENT, UNREACHABLE };

// An operation lasts from its call until its event has been handled.
struct operation {
	struct gni_ep *ep; // NULL while it is free
	bool reported;
	enum outcome outcome;
	uint8_t *copy; // of a source, as it was at the call

	gni_post_descriptor_t *descriptor, posted; // NULL for a message
	struct registration *local;

	const void *header, *data;
	uint32_t header_length, data_length, id;
	uint64_t sequence;
	uint8_t tag;
	bool delivered;
};

struct gni_cq {
	struct object object;
	enum { UNUSED, LOCAL, REMOTE } role;
	uint32_t size;
	int users;
	bool blocking;
	atomic_bool has_local_event; // changes to true under the port's lock

	struct operation *operations;
	uint32_t *free, free_count;
	uint32_t *pending, first_pending, pending_count; // a ring
	struct gni_ep *debtors;				 // that have credits to return
};

void queue_assign(struct gni_cq *cq, struct gni_cdm *cdm, int role);
struct operation *queue_start(struct gni_ep *ep);
struct operation *queue_reported(struct gni_cq *cq, gni_cq_entry_t entry);
void queue_retire(struct operation *op);
void queue_announce(struct gni_cq *cq);
void queue_notify(struct port *p, uint32_t event);

// endpoint.c

struct gni_ep {
	struct object object;
	struct gni_ep *next;
	struct gni_cq *cq;
	bool bound;
	uint32_t peer, local_event, remote_event;
	struct port *port; // the peer's, or NULL if it was not there
	int outstanding;

	struct datagram *datagram;
	uint64_t datagram_id;
	const void *datagram_source;
	void *datagram_buffer;
	uint16_t datagram_room;
	int cancelling; // probes until a cancelled datagram ends

	struct registration *mailbox; // NULL until GNI_SmsgInit
	gni_smsg_attr_t ours, theirs;
	uint64_t sent, released, returned;
	bool holding, in_debt;
	struct gni_ep *next_debtor;
};

// datagram.c

bool datagram_is_calling(const struct datagram *g);
void datagram_retry(struct gni_cdm *cdm);
void datagram_abandon(struct gni_ep *ep);

// memory.c

extern atomic_int node_registrations; // of all domains in this process, which stands for a node
int registration_limit(void);
struct registration *descriptor_of(struct port *p, gni_mem_handle_t handle);
struct registration *registration_of(struct port *p, gni_mem_handle_t handle);
bool covers(const struct registration *r, uint64_t address, uint64_t length);

// message.c

enum outcome message_finish(struct operation *op);
void message_return_credits(struct gni_cq *cq);

// post.c

enum outcome post_finish(struct operation *op);

#pragma GCC visibility pop

#endif
