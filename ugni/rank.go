//go:build ugni && linux && cgo

package ugni

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
)

const eagerLimit = 256 << 10

// A rank is one rank's Fabric: the engine, on the uGNI link and those within the node.
// Its caller's lock guards all of it.
type rank struct {
	*engine.Engine
	*engine.RMA
	nic *nic
}

// A tuning holds the link's sizes and times.
type tuning struct {
	frame           int // the same on every rank
	keepalivePeriod time.Duration
	connectTimeout  time.Duration
	cacheSize       int // bytes that stay registered between transfers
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
	if set.Encrypt {
		return nil, settings.ErrCannotEncrypt
	}
	return openTuned(ctx, cfg, set, tuning{
		frame: frameFor(cfg.Size), keepalivePeriod: keepalivePeriod, connectTimeout: set.ConnectTimeout, cacheSize: set.RegCache,
	})
}

func openTuned(ctx context.Context, cfg fabric.Config, set settings.Settings, tune tuning) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	cfg.Name = "ugni"
	r := new(rank)
	r.Engine = engine.New(engine.Config{Config: cfg, EagerLimit: eagerLimit, UnmatchedLimit: set.UnmatchedLimit})
	r.Start(func(id int) { r.nic.connectFrames(id) })

	local, err := node.Open(ctx, r.Engine, cfg, set)
	if err != nil {
		return nil, err
	}
	if err := r.openDevice(ctx, cfg, local, tune); err != nil {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		local.Close()
		return nil, errors.Join(err, r.Engine.Close(ended))
	}
	return r, nil
}

// openDevice gives the engine its uGNI link, and publishes the rank's address.
func (r *rank) openDevice(ctx context.Context, cfg fabric.Config, local *node.Node, tune tuning) (err error) {
	if r.nic, err = newNIC(cfg, r.Engine, local, tune); err != nil {
		return err
	}
	r.Add(r.nic)
	r.RMA = engine.NewRMA(r.Engine, r.nic)
	if err := scaffold.Publish(ctx, cfg.Bootstrap, addressKey, encode(r.nic.address)); err != nil {
		return fmt.Errorf("publishing the uGNI address: %w", err)
	}
	return nil
}

// Progress implements [fabric.Fabric].
func (r *rank) Progress() bool {
	return r.Engine.Progress() || r.nic.reportFailuresOnNode()
}

// Arm implements [fabric.Fabric].
func (r *rank) Arm() bool { return r.nic.failedOnNode.Len() == 0 && r.Engine.Arm() }

// Stats implements [fabric.Fabric].
func (r *rank) Stats() fabric.Stats {
	stats := r.Engine.Stats()
	stats.Registrations = r.nic.registry.cache.Stats()
	return stats
}

// Close implements [fabric.Fabric]. It first finishes the handshakes under way: a peer may
// already count itself connected, and the engine says bye only on connections that it knows of.
func (r *rank) Close(ctx context.Context) error {
	n := r.nic
	n.lookups.Stop()
	n.node.Close()
	// This fails only if ctx has ended, and the engine then closes without its peers.
	_ = r.DriveUntil(ctx, n.Poll, n.Arm, func() bool { return len(n.handshakes) == 0 || n.broken != nil })
	return r.Engine.Close(ctx)
}
