#ifndef WEFT_GNI_BINDING_H
#define WEFT_GNI_BINDING_H

#include <gni_pub.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum {
	WEFT_BATCH = 64, // events that one poll takes from each queue
	WEFT_LOCAL_EVENTS = 2048,
	WEFT_REMOTE_EVENTS = 16384,
};

struct weft_completion {
	gni_cq_entry_t entry;
	uint32_t id; // a descriptor's index, or a message's id
	bool is_post, failed, recoverable;
};

// A waiter is a thread that makes one of the library's blocking calls: see wait.c.
struct weft_waiter {
	struct weft_domain *domain;
	gni_return_t (*wait)(struct weft_domain *);
	pthread_t thread;
	sem_t requests;
	bool started;
	bool waiting; // atomic; true from a request until the wait has ended
};

struct weft_domain {
	gni_cdm_handle_t cdm;
	gni_nic_handle_t nic;
	gni_cq_handle_t local, remote;
	gni_post_descriptor_t *descriptors;

	struct weft_waiter for_event, for_datagram;
	int wake_fd;   // an eventfd, which counts the waits that have ended
	bool stopping; // atomic

	// Arguments that Go would otherwise have to allocate.
	uint64_t datagram;
	gni_mem_handle_t handle;

	// What the last poll found.
	int completed, arrived;
	bool overrun;
	struct weft_completion completions[WEFT_BATCH];
	uint32_t senders[WEFT_BATCH];
};

struct weft_endpoint {
	gni_ep_handle_t ep;
	void *message; // in the mailbox, and not yet released
	uint8_t sent[GNI_DATAGRAM_MAXSIZE], received[GNI_DATAGRAM_MAXSIZE];
};

// A mailbox's address is a number, since a peer's is no pointer here.
struct weft_mailbox {
	uint64_t block;
	gni_mem_handle_t handle;
	uint32_t offset, size;
};

const char *weft_gni_strerror(gni_return_t rc);
gni_return_t weft_gni_poll(struct weft_domain *d);
gni_return_t weft_gni_mailbox_size(uint16_t credits, uint32_t message_size, unsigned int *size);
gni_return_t weft_gni_open_mailbox(struct weft_endpoint *e, uint16_t credits, uint32_t message_size,
				   struct weft_mailbox local, struct weft_mailbox remote);
gni_return_t weft_gni_next(struct weft_endpoint *e);
int weft_gni_start_waiters(struct weft_domain *d, int wake_fd);
void weft_gni_arm(struct weft_domain *d);
bool weft_gni_stop_waiters(struct weft_domain *d);
void weft_gni_join_waiters(struct weft_domain *d);

#endif
