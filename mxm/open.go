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
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

const addressKey = "mxm"

// An address is what a rank publishes.
type address struct {
	Version   string
	Endpoints [libmxm.Endpoints][]byte
	Liveness  liveness.Address
}

func open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r := &rank{
		cfg: cfg, requests: []*request{nil}, peers: make([]peer, cfg.Size), sources: map[libmxm.Conn]*peer{},
		claimed: map[uintptr]fabric.Message{}, regions: map[uintptr]*libmxm.Memory{},
		sent: [2]fabric.Traffic{{Link: "mxm", Protocol: "standard"}, {Link: "mxm", Protocol: "synchronous"}},
	}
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

// start makes all that needs no peer, or nothing.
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
	if r.alarm, err = newAlarm(r.cfg.Wake); err != nil {
		return own, err
	}
	if r.monitor, err = liveness.Listen(r.cfg.Rank, r.cfg.Size, r.parted); err != nil {
		r.alarm.close()
		return own, err
	}
	own.Version, own.Liveness = libmxm.Version(), r.monitor.Address()
	return own, nil
}

// connect reports whether every rank has an endpoint for one-sided access.
func (r *rank) connect(ctx context.Context, own address) (accessible bool, err error) {
	text, err := json.Marshal(own)
	if err != nil {
		return false, err
	}
	if err := r.cfg.Bootstrap.Put(ctx, addressKey, text); err != nil {
		return false, err
	}
	if err := r.cfg.Bootstrap.Barrier(ctx); err != nil {
		return false, err
	}
	accessible = true
	for id := range r.peers {
		p := &r.peers[id]
		p.rank = id
		if err := r.connectTo(ctx, p, own); err != nil {
			return false, fmt.Errorf("connecting to rank %d: %w", id, err)
		}
		r.sources[p.lanes[libmxm.Messages].conn] = p
		accessible = accessible && p.lanes[libmxm.Accesses].conn != 0
	}
	return accessible, r.cfg.Bootstrap.Barrier(ctx)
}

func (r *rank) connectTo(ctx context.Context, p *peer, own address) error {
	text, err := r.cfg.Bootstrap.Get(ctx, p.rank, addressKey)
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
		if e == libmxm.Accesses && (a.Endpoints[e] == nil || own.Endpoints[e] == nil) {
			continue
		}
		if p.lanes[e].conn, err = r.lib.Connect(e, a.Endpoints[e]); err != nil {
			return err
		}
	}
	if p.rank < r.cfg.Rank {
		return nil // its lifeline serves both
	}
	return r.monitor.Watch(ctx, p.rank, a.Liveness)
}
