//go:build ugni && linux && cgo

package ugni

import (
	"cmp"
	"errors"

	"github.com/weft-hpc/weft/internal/cgosupport"
	"github.com/weft-hpc/weft/internal/freelist"
	"github.com/weft-hpc/weft/internal/regcache"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const (
	// assumedLocalSize is the number of ranks on a node, if the launcher does not say.
	assumedLocalSize = 64

	// spareRegistrations is the margin that Open MPI also keeps below a job's limit.
	spareRegistrations = 20
)

var errShareUsed = errors.New("the rank has used its share of the node's registrations")

// registrationShare returns how many of the program's buffers a rank has registered
// at once, in use or cached. The node's ranks share half of what the job may have there,
// and the rest is for mailboxes, windows and other libraries.
func registrationShare(jobLimit, localSize int) int {
	shared := max(jobLimit-spareRegistrations, 0) / 2
	return min(shared/cmp.Or(localSize, assumedLocalSize), 256)
}

// A registry registers the program's buffers for transfers, through the registration cache.
type registry struct {
	domain *gni.Domain
	cache  *regcache.Cache[*gni.Memory]
	share  int // the limit on count
	count  int // the registrations that the cache has
	closed bool

	leases map[*lease]struct{} // that have not been released
	spare  freelist.List[lease]
}

// A lease is one transfer's use of a registration. It keeps the buffer pinned.
type lease struct {
	place gni.Place // of the buffer
	entry *regcache.Entry[*gni.Memory]
	pin   cgosupport.Pin
	next  *lease // in peer.exposed
}

// init takes the limit on the bytes that stay registered, and the engine's Post.
func (r *registry) init(domain *gni.Domain, localSize, maxBytes int, post func(func())) {
	r.domain, r.share, r.leases = domain, registrationShare(domain.Registrations, localSize), map[*lease]struct{}{}
	r.cache = regcache.New(regcache.Config[*gni.Memory]{
		Register: r.register, Deregister: r.deregister, Post: post, MaxBytes: maxBytes, MaxCount: r.share,
	})
}

func (r *registry) register(buf []byte, writable bool) (*gni.Memory, error) {
	if r.count >= r.share {
		return nil, errShareUsed
	}
	m, err := r.domain.Register(buf, writable)
	if err == nil {
		r.count++
	}
	return m, err
}

func (r *registry) deregister(m *gni.Memory) {
	if !r.closed {
		m.Release()
		r.count--
	}
}

// acquire returns a lease on buf, which is not empty.
func (r *registry) acquire(buf []byte, writable bool) (*lease, error) {
	entry, err := r.cache.Acquire(buf, writable)
	if err != nil {
		return nil, err
	}
	l := r.spare.Get()
	l.entry, l.place = entry, entry.Handle.Place.Add(entry.Offset(buf))
	l.pin.Hold(buf)
	r.leases[l] = struct{}{}
	return l, nil
}

func (r *registry) release(l *lease) {
	r.cache.Release(l.entry)
	l.pin.Release()
	l.entry, l.next = nil, nil
	delete(r.leases, l)
	r.spare.Put(l)
}

// hasRoom reports whether some of the rank's share is certainly free or idle.
func (r *registry) hasRoom() bool { return len(r.leases) < r.share }

// allocate calls one of the domain's allocators for n bytes. If that finds no registration
// left, the cache gives up its idle ones.
func (r *registry) allocate(alloc func(n int) (*gni.Memory, error), n int) (*gni.Memory, error) {
	m, err := alloc(n)
	if gni.OutOfResources(err) && r.cache.EvictIdle() {
		return alloc(n)
	}
	return m, err
}

// close follows the domain's Close, which has waited for the device and deregistered everything.
func (r *registry) close() {
	r.closed = true
	r.cache.Close()
	for l := range r.leases {
		l.pin.Release()
	}
}
