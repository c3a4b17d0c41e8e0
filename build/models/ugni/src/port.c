// Ports, and the copying of memory between processes.
#include "model.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#define PORT_NAME "ugni-model-%08x"

static struct port *map(int fd)
{
	struct port *p = mmap(NULL, sizeof *p, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(p != MAP_FAILED, "mmap: %m");
	return p;
}

static bool is_link_to(int directory, const char *name, const char *target)
{
	char found[64] = "";
	return readlinkat(directory, name, found, sizeof found - 1) > 0 && !strcmp(found, target);
}

// port_map looks among the descriptors of the port's owner.
struct port *port_map(uint32_t address, uint32_t instance)
{
	char path[64], target[64];
	snprintf(path, sizeof path, "/proc/%u/fd", address);
	snprintf(target, sizeof target, "/memfd:" PORT_NAME " (deleted)", instance);
	DIR *descriptors = opendir(path);
	if (!descriptors)
		return NULL;
	struct port *p = NULL;
	for (struct dirent *e; !p && (e = readdir(descriptors));) {
		if (!is_link_to(dirfd(descriptors), e->d_name, target))
			continue;
		// The owner may have closed it since, and used the number again.
		int fd = openat(dirfd(descriptors), e->d_name, O_RDWR | O_CLOEXEC);
		if (fd < 0)
			continue;
		snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
		if (is_link_to(AT_FDCWD, path, target))
			p = map(fd);
		close(fd);
	}
	closedir(descriptors);
	return p;
}

void port_unmap(struct port *p)
{
	if (p)
		munmap(p, sizeof *p);
}

// claim holds an instance id against every process on the host, as the name of
// a socket that takes no connections.
static int claim(uint32_t instance)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	snprintf(name.sun_path + 1, sizeof name.sun_path - 1, PORT_NAME, instance);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	REQUIRE(fd >= 0, "socket: %m");
	REQUIRE(bind(fd, (struct sockaddr *)&name, sizeof name) == 0, "instance id %#x: %m", instance);
	return fd;
}

struct port *port_create(uint32_t instance, uint64_t *nonce)
{
	char name[32];
	snprintf(name, sizeof name, PORT_NAME, instance);
	int fd = memfd_create(name, MFD_CLOEXEC);
	REQUIRE(fd >= 0 && ftruncate(fd, sizeof(struct port)) == 0, "making a port: %m");
	struct port *p = map(fd);
	p->file = fd;
	p->claim = claim(instance);

	pthread_mutexattr_t attr;
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&p->lock, &attr);
	REQUIRE(getrandom(nonce, sizeof *nonce, 0) == sizeof *nonce, "getrandom: %m");
	p->pid = getpid();
	p->nonce_address = (uintptr_t)nonce;
	p->nonce = *nonce;
	p->open = true;

	// Under Yama, sibling processes need this to reach each other's memory.
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	return p;
}

void port_destroy(struct port *p)
{
	port_lock(p);
	p->open = false;
	port_unlock(p);
	close(p->claim);
	close(p->file);
	port_unmap(p);
}

void port_lock(struct port *p)
{
	if (pthread_mutex_lock(&p->lock) == EOWNERDEAD)
		pthread_mutex_consistent(&p->lock);
}

void port_unlock(struct port *p)
{
	pthread_mutex_unlock(&p->lock);
}

// port_enter locks a peer's port, unless its domain or its process has gone.
bool port_enter(struct port *p)
{
	if (!p)
		return false;
	port_lock(p);
	uint64_t nonce;
	if (p->open && port_read(p, &nonce, p->nonce_address, sizeof nonce) && nonce == p->nonce)
		return true;
	port_unlock(p);
	return false;
}

// port_signal_locked has the owner's sleeping threads look at the port again.
void port_signal_locked(struct port *p)
{
	if (!p->sleepers)
		return;
	p->sleepers = false;
	p->changes++;
	syscall(SYS_futex, &p->changes, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

// port_sleep_locked releases the lock until a signal, and returns false once the deadline has
// passed. A condition variable would not survive the death of a peer that was signalling it.
bool port_sleep_locked(struct port *p, const struct timespec *deadline)
{
	uint32_t seen = p->changes;
	p->sleepers = true;
	port_unlock(p);
	bool expired = syscall(SYS_futex, &p->changes, FUTEX_WAIT_BITSET, seen, deadline, NULL, FUTEX_BITSET_MATCH_ANY) < 0 &&
		       errno == ETIMEDOUT;
	port_lock(p);
	return !expired;
}

// copy fails if the process has died. One call moves less than 2 GiB.
static bool copy(struct port *p, char *local, uint64_t remote, size_t n, bool writing)
{
	while (n > 0) {
		struct iovec here = {local, n}, there = {(void *)(uintptr_t)remote, n};
		ssize_t done = (writing ? process_vm_writev : process_vm_readv)(p->pid, &here, 1, &there, 1, 0);
		if (done < 0) {
			REQUIRE(errno == ESRCH || errno == EFAULT, "the model needs process_vm_readv: %m");
			return false;
		}
		local += done, remote += done, n -= done;
	}
	return true;
}

bool port_read(struct port *p, void *to, uint64_t from, size_t n)
{
	return copy(p, to, from, n, false);
}

bool port_write(struct port *p, uint64_t to, const void *from, size_t n)
{
	return copy(p, (char *)from, to, n, true);
}
