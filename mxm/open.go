//go:build mxm && linux && cgo

package mxm

// Opening: publish the addresses, barrier, connect to every rank, barrier. MXM
// cannot add a peer later, nor take a message from one that it does not know. A
// connection still costs little until it is used.

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/alarm"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

const addressKey = "mxm"

// An address is what a rank publishes.
type address struct {
	Version           string
	Endpoints         [libmxm.Endpoints][]byte
	MessageTransports libmxm.Transports
	AccessTransport   libmxm.Transports
	Liveness          liveness.Address
}

func open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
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
	accessible, err := r.connect(ctx, own)
	if err != nil {
		r.abandon(liveness.Quit)
		return nil, err
	}
	if !accessible {
		return r, nil
	}
	return &oneSided{rank: r, remotes: map[fabric.Remote]*remote{}}, nil
}

// start opens MXM and all else that needs no peer, and returns the rank's address. If it fails,
// it leaves nothing open.
func (r *rank) start() (own address, err error) {
	if r.lib, err = libmxm.Open(); err != nil {
		return own, err
	}
	defer func() {
		if err != nil {
			r.lib.Close()
		}
	}()
	for e := range own.Endpoints {
		if own.Endpoints[e], err = r.lib.Address(libmxm.Endpoint(e)); err != nil {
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
	own.Version, own.Liveness = libmxm.Version(), r.Monitor.Address()
	own.MessageTransports, own.AccessTransport = r.lib.MessageTransports(), r.lib.AccessTransport()
	return own, nil
}

// connect connects to every rank, and reports whether all have an endpoint for one-sided access
// with the same transport. Every rank comes to the same answer.
func (r *rank) connect(ctx context.Context, own address) (accessible bool, err error) {
	text, err := json.Marshal(own)
	if err != nil {
		return false, err
	}
	if err := scaffold.Publish(ctx, r.Config.Bootstrap, addressKey, text); err != nil {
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
	return accessible, r.Config.Bootstrap.Barrier(ctx)
}

func (r *rank) connectTo(ctx context.Context, p *peer, own address) error {
	text, err := r.Config.Bootstrap.Get(ctx, p.Rank, addressKey)
	if err != nil {
		return err
	}
	var a address
	if err := json.Unmarshal(text, &a); err != nil {
		return fmt.Errorf("reading its address: %w", err)
	}
	if a.Version != own.Version {
		return fmt.Errorf("it has MXM %s, and this rank has %s", a.Version, own.Version)
	}
	for e := range libmxm.Endpoint(libmxm.Endpoints) {
		if e == libmxm.Accesses && (own.AccessTransport == 0 || a.AccessTransport != own.AccessTransport) {
			continue
		}
		if p.conns[e], err = r.lib.Connect(e, a.Endpoints[e]); err != nil {
			return err
		}
	}
	shared := a.MessageTransports & own.MessageTransports
	bySelf := p.Rank == r.Config.Rank && shared&libmxm.Self != 0
	bySharedMemory := a.Liveness.Host == own.Liveness.Host && shared&libmxm.SharedMemory != 0
	p.local = bySelf || bySharedMemory
	if p.Rank < r.Config.Rank {
		return nil // the lower rank makes the liveness connection, which serves both
	}
	return r.Monitor.Watch(ctx, p.Rank, a.Liveness)
}
