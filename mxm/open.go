//go:build mxm && linux && cgo

package mxm

// Opening: publish the addresses, meet at the launcher's barrier, connect to every rank, and meet
// at that of package ready. MXM cannot add a peer later, nor take a message from one that it does
// not know. A connection still costs little until it is used.

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
	"github.com/weft-hpc/weft/mxm/internal/ready"
)

func open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	if set.Encrypt {
		return nil, settings.ErrCannotEncrypt
	}
	r := &rank{
		peers: make([]peer, cfg.Size), sources: map[libmxm.Conn]*peer{},
		claimed: map[uintptr]fabric.Message{}, regions: map[uintptr]*libmxm.Memory{},
		backoff: scaffold.Backoff{Divisor: sleepDivisor, Longest: longestSleep},
	}
	r.Init("mxm", cfg)
	r.requests.New = func() *request { return &request{slot: r.lib.NewSlot()} }
	own, err := r.start()
	if err != nil {
		return nil, err
	}
	r.lookups.Init()
	r.ready = ready.New(ready.Config{
		Rank: cfg.Rank, Size: cfg.Size, Monitor: r.Monitor, LookUp: r.fetchLivenessAddress,
		Logger: cfg.Logger, Patience: set.ConnectTimeout,
	})
	accessible, err := r.connect(ctx, own, set)
	if err != nil {
		r.abandon(liveness.Quit)
		return nil, err
	}
	if !accessible {
		return r, nil
	}
	return &oneSided{rank: r, remotes: map[fabric.Remote]*remote{}}, nil
}

// start opens MXM and all else that needs no peer, and returns MXM's part of the rank's
// address. If it fails, it leaves nothing open.
func (r *rank) start() (own address, err error) {
	if r.lib, err = libmxm.Open(); err != nil {
		return own, err
	}
	defer func() {
		if err != nil {
			r.lib.Close()
		}
	}()
	for e := range own.endpoints {
		if own.endpoints[e], err = r.lib.Address(libmxm.Endpoint(e)); err != nil {
			return own, err
		}
	}
	if r.timer, err = alarm.NewTimer(r.onTimer); err != nil {
		return own, err
	}
	if err = r.Listen(func(rank int) *scaffold.Peer { return &r.peers[rank].Peer }); err != nil {
		r.timer.Close()
		return own, err
	}
	own.version = libmxm.Version()
	own.messageTransports, own.accessTransport = r.lib.MessageTransports(), r.lib.AccessTransport()
	return own, nil
}

// connect connects to every rank, and reports whether all have an endpoint for one-sided access
// with the same transport. Every rank comes to the same answer.
func (r *rank) connect(ctx context.Context, own address, set settings.Settings) (accessible bool, err error) {
	oneHost, err := locality.OneHost(ctx, r.Config, host.ID())
	if err == nil && !oneHost {
		err = r.Monitor.SpanHosts(set)
	}
	if err != nil {
		return false, err
	}
	own.liveness = r.Monitor.Address()
	if err := scaffold.Publish(ctx, r.Config.Bootstrap, addressKey, own.encode()); err != nil {
		return false, err
	}
	if err := r.Monitor.Join(ctx, r.fetchLivenessAddress); err != nil {
		return false, err
	}
	accessible = true
	for id := range r.peers {
		p := &r.peers[id]
		p.Rank = id
		if err := r.connectTo(ctx, p, own); err != nil {
			return false, fmt.Errorf("connecting to rank %d: %w", id, err)
		}
		r.sources[p.conns[libmxm.Messages]] = p
		accessible = accessible && p.conns[libmxm.Accesses] != 0
	}
	return accessible, r.ready.Wait(ctx)
}

func (r *rank) connectTo(ctx context.Context, p *peer, own address) error {
	a, err := r.fetchAddress(ctx, p.Rank)
	if err != nil {
		return err
	}
	if a.version != own.version {
		return fmt.Errorf("it has MXM %s, and this rank has %s", a.version, own.version)
	}
	for e := range libmxm.Endpoint(libmxm.Endpoints) {
		if e == libmxm.Accesses && (own.accessTransport == 0 || a.accessTransport != own.accessTransport) {
			continue
		}
		if p.conns[e], err = r.lib.Connect(e, a.endpoints[e]); err != nil {
			return err
		}
	}
	shared := a.messageTransports & own.messageTransports
	sameHost := a.liveness.Host == own.liveness.Host
	bySelf := p.Rank == r.Config.Rank && shared&libmxm.Self != 0
	p.local = bySelf || sameHost && shared&libmxm.SharedMemory != 0
	p.watched = sameHost
	if !sameHost || p.Rank < r.Config.Rank { // the lower rank's Watch serves both
		return nil
	}
	return r.Monitor.Watch(ctx, p.Rank, a.liveness)
}
