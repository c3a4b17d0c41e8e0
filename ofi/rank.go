//go:build ofi && linux && cgo

package ofi

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/settings"
)

const eagerLimit = 256 << 10

// A rank is one rank's Fabric: the engine, on libfabric's link and those within the host.
type rank struct {
	*engine.Engine
	*engine.RMA
	fabric.Mapper
	nic *nic
}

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
	oneHost, err := locality.OneHost(ctx, cfg, host.ID())
	if err != nil {
		return nil, err
	}
	cfg.Name = "ofi"
	e := engine.New(engine.Config{Config: cfg, EagerLimit: eagerLimit, UnmatchedLimit: set.UnmatchedLimit})
	n, err := newNIC(cfg, set, e, oneHost)
	if err != nil {
		return nil, err
	}
	if n.ep.Unasked && n.inUse && cfg.Rank == 0 {
		cfg.Logger.Warn("libfabric has found no adapter, so messages go by TCP; set FI_PROVIDER=tcp if that is meant", "domain", n.ep.Domain)
	}

	r := &rank{Engine: e, RMA: engine.NewRMA(e, n), nic: n}
	e.Start(n.connect, n)
	if err := r.join(ctx, set, oneHost); err != nil {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return nil, errors.Join(err, r.Close(ended))
	}
	return r, nil
}

// join opens the ways to the rank that need no libfabric, and publishes its address.
func (r *rank) join(ctx context.Context, set settings.Settings, oneHost bool) (err error) {
	n := r.nic
	if n.node, err = node.Open(ctx, r.Engine, n.cfg, set); err != nil {
		return err
	}
	r.Mapper = n.node
	if err := n.listen(set, oneHost); err != nil {
		return err
	}
	if err := n.publish(ctx); err != nil {
		return fmt.Errorf("publishing the libfabric address: %w", err)
	}
	return nil
}

// Stats implements [fabric.Fabric].
func (r *rank) Stats() fabric.Stats {
	stats := r.Engine.Stats()
	if r.nic.ep.PinsPages {
		stats.Registrations = r.nic.registrations.Stats()
	}
	return stats
}

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	n := r.nic
	n.closing = ctx
	n.lookups.Stop()
	if n.node != nil {
		n.node.Close()
	}
	return r.Engine.Close(ctx)
}
