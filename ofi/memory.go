//go:build ofi && linux && cgo

package ofi

// The memory that the provider may use: windows, which the link allocates, and the program's own
// buffers, which it lends for one transfer.

import (
	"cmp"

	"github.com/weft-hpc/weft/internal/cgosupport"
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/regcache"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/ofi/internal/libfabric"
)

type registration = regcache.Entry[libfabric.Region]

// newRegistrations returns the rank's cache. Even where registering is cheap, that spares each transfer an allocation.
func newRegistrations(ep *libfabric.Endpoint, set settings.Settings, host link.Host) *regcache.Cache[libfabric.Region] {
	cfg := regcache.Config[libfabric.Region]{
		Register: func(buf []byte, writable bool) (libfabric.Region, error) {
			if writable {
				return ep.Register(buf, libfabric.Sink)
			}
			return ep.Register(buf, libfabric.Source)
		},
		Deregister: ep.Deregister,
		Post:       host.Post,
		MaxBytes:   set.RegCache,
		MaxCount:   min(cmp.Or(ep.MaxRegions, regcache.DefaultCount), regcache.DefaultCount),
	}
	if ep.PinsPages {
		cfg.MaxBytes = regcache.WithinLockLimit(set.RegCache)
	}
	return regcache.New(cfg)
}

func keyOf(p libfabric.Place) link.Key     { return link.Key{p.Address, p.Key} }
func placeOf(key link.Key) libfabric.Place { return libfabric.Place{Address: key[0], Key: key[1]} }

// A window is memory that peers access. It also serves as a registered buffer for this rank's messages.
type window struct {
	memory       *libfabric.Memory
	registration *registration
}

// Alloc implements [link.Accessor].
func (n *nic) Alloc(size int) ([]byte, link.Key, error) {
	m, err := n.ep.Alloc(size, libfabric.Writable)
	if err != nil && n.registrations.EvictIdle() {
		m, err = n.ep.Alloc(size, libfabric.Writable)
	}
	if err != nil {
		return nil, link.Key{}, err
	}
	key := keyOf(m.Region.Place)
	n.windows[key] = window{m, n.registrations.Add(m.Bytes, m.Region)}
	n.inUse = true // a provider may serve accesses only while it is polled
	return m.Bytes, key, nil
}

// Free implements [link.Accessor]. Memory that is still some transfer's buffer stays until Close.
func (n *nic) Free(key link.Key) {
	w := n.windows[key]
	delete(n.windows, key)
	if inUse := n.registrations.Remove(w.registration); !inUse {
		n.ep.Free(w.memory)
	}
}

// A loan is a buffer of the program's that the provider may use. The zero loan is none.
type loan struct {
	pin          cgosupport.Pin
	registration *registration
}

// begin reports false if the provider refuses to register buf.
func (l *loan) begin(n *nic, buf []byte, writable bool) bool {
	var err error
	if l.registration, err = n.registrations.Acquire(buf, writable); err != nil {
		n.cfg.Logger.Debug("a buffer is copied, since it cannot be registered", "error", err)
		return false
	}
	l.pin.Hold(buf)
	return true
}

func (l *loan) end(n *nic) {
	if l.registration != nil {
		n.registrations.Release(l.registration)
		l.registration = nil
	}
	l.pin.Release()
}

// Expose implements [link.Getter]. One buffer may be in several sends, so the key's last word numbers them.
func (p *peer) Expose(buf []byte) (link.Key, bool) {
	n := p.nic
	l := n.spareLoans.Get()
	if !l.begin(n, buf, false) {
		n.spareLoans.Put(l)
		return link.Key{}, false
	}
	if p.exposed == nil {
		p.exposed = map[uint64]*loan{}
	}
	p.exposures++
	p.exposed[p.exposures] = l
	key := keyOf(l.registration.Handle.Place.Add(l.registration.Offset(buf)))
	key[2] = p.exposures
	return key, true
}

// Withdraw implements [link.Getter].
func (p *peer) Withdraw(key link.Key) { p.endExposure(key[2]) }

func (p *peer) endExposure(number uint64) {
	l := p.exposed[number]
	delete(p.exposed, number)
	l.end(p.nic)
	p.nic.spareLoans.Put(l)
}

// revokeExposed withdraws every buffer from a peer that may yet try to read it. The registrations
// leave the cache, so that such a read fails, where it would get the program's later data.
func (p *peer) revokeExposed() {
	for number, l := range p.exposed {
		p.nic.registrations.Remove(l.registration)
		p.endExposure(number)
	}
}
