//go:build ugni && linux && cgo

package ugni

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/flush"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/ugni/internal/gni"
)

const eagerLimit = 256 << 10

// A rank is one rank's Fabric: the engine for messages, and one-sided access on
// the same link. Its caller's lock guards all of it.
type rank struct {
	*engine.Engine
	nic *nic

	flushCalls flush.Pool
	regions    map[uintptr]*gni.Memory
	remotes    map[fabric.Remote]remote
	handles    uintptr // the last one given to a region or a remote
}

// A tuning holds the link's sizes and times.
type tuning struct {
	frame           int // the same on every rank
	keepalivePeriod time.Duration
	connectTimeout  time.Duration
}

// frameFor shrinks the frames as the job grows, since a rank may come to have a
// mailbox for every other.
func frameFor(ranks int) int {
	switch {
	case ranks <= 512:
		return 4096
	case ranks <= 8192:
		return 1024
	}
	return 256
}

func open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	return openTuned(ctx, cfg, set.UnmatchedLimit, tuning{
		frame: frameFor(cfg.Size), keepalivePeriod: keepalivePeriod, connectTimeout: set.ConnectTimeout,
	})
}

func openTuned(ctx context.Context, cfg fabric.Config, unmatchedLimit int, tune tuning) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cfg.Name = "ugni"
	e := engine.New(engine.Config{Config: cfg, EagerLimit: eagerLimit, UnmatchedLimit: unmatchedLimit})
	n, err := newNIC(cfg, e, tune)
	if err != nil {
		return nil, err
	}
	if err := scaffold.Publish(ctx, cfg.Bootstrap, addressKey, encode(n.address)); err != nil {
		return nil, errors.Join(fmt.Errorf("publishing the uGNI address: %w", err), n.Close())
	}
	e.Start(func(id int) { n.connect(id) }, n)
	return &rank{Engine: e, nic: n, regions: map[uintptr]*gni.Memory{}, remotes: map[fabric.Remote]remote{}}, nil
}

// Progress implements [fabric.Fabric].
func (r *rank) Progress() bool {
	worked := r.Engine.Progress()
	for r.nic.done.Len() > 0 {
		op := r.nic.done.Pop()
		op.Done(op)
		worked = true
	}
	return worked
}

// Arm implements [fabric.Fabric].
func (r *rank) Arm() bool { return r.nic.done.Len() == 0 && r.Engine.Arm() }

// Close implements [fabric.Fabric]. It first finishes the handshakes under way: a peer may
// already count itself connected, and the engine says bye only on connections that it knows of.
func (r *rank) Close(ctx context.Context) error {
	n := r.nic
	n.lookups.Stop()
	// This fails only if ctx has ended, and the engine then closes without its peers.
	_ = r.DriveUntil(ctx, n.Poll, n.Arm, func() bool { return len(n.handshakes) == 0 })
	return r.Engine.Close(ctx)
}
