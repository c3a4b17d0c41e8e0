// Ports, and the copying of memory between processes.
#include "model.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

static void path_of(char path[PATH_MAX], uint32_t instance)
{
	const char *directory = setting("WEFTTEST_UGNI_PORTS");
	REQUIRE(*directory, "WEFTTEST_UGNI_PORTS must name a directory");
	snprintf(path, PATH_MAX, "%s/%08x", directory, instance);
}

static struct port *map(int fd)
{
	struct port *p = mmap(NULL, sizeof *p, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(p != MAP_FAILED, "mmap: %m");
	close(fd);
	return p;
}

struct port *port_map(uint32_t instance)
{
	char path[PATH_MAX];
	path_of(path, instance);
	int fd = open(path, O_RDWR | O_CLOEXEC);
	REQUIRE(fd >= 0 || errno == ENOENT, "%s: %m", path);
	return fd < 0 ? NULL : map(fd);
}

void port_unmap(struct port *p)
{
	if (p)
		munmap(p, sizeof *p);
}

struct port *port_create(uint32_t instance, uint64_t *nonce)
{
	struct port *p = port_map(instance);
	REQUIRE(!port_enter(p), "instance id %#x is in use on this device", instance);
	port_unmap(p);

	// A port gets its name only once it is whole.
	char path[PATH_MAX], draft[PATH_MAX + 8];
	path_of(path, instance);
	snprintf(draft, sizeof draft, "%s.XXXXXX", path);
	int fd = mkostemp(draft, O_CLOEXEC);
	REQUIRE(fd >= 0 && ftruncate(fd, sizeof *p) == 0, "%s: %m", draft);
	p = map(fd);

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
	REQUIRE(rename(draft, path) == 0, "%s: %m", path);
	return p;
}

void port_destroy(struct port *p, uint32_t instance)
{
	port_lock(p);
	p->open = false;
	port_unlock(p);
	char path[PATH_MAX];
	path_of(path, instance);
	unlink(path);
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
