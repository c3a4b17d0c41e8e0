//go:build ucx && linux && cgo

package ucx

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/match"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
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
	r, err := newRank(cfg, set)
	if err != nil {
		return nil, err
	}
	if err := r.Listen(r.onDisconnect); err != nil {
		r.worker.Close()
		return nil, err
	}
	r.Monitor.OnMessage(func(rank int, message []byte) { r.Post(func() { r.onControl(rank, message) }) })
	r.lookups.Init()
	if err := r.publish(ctx, set); err != nil {
		r.release(liveness.Quit)
		return nil, fmt.Errorf("publishing the UCX address: %w", err)
	}
	if !r.oneSided.Usable {
		return messagesOnly{r, r, r}, nil
	}
	return r, nil
}

// messagesOnly hides [fabric.RMA], so that windows go by messages.
type messagesOnly struct {
	fabric.Fabric
	fabric.Mapper
	match.Watcher
}

func (r *rank) publish(ctx context.Context, set settings.Settings) error {
	oneHost, err := locality.OneHost(ctx, r.Config, host.ID())
	if err == nil && !oneHost {
		err = r.Monitor.SpanHosts(set)
	}
	if err != nil {
		return err
	}
	r.oneSided, r.spansHosts = r.worker.OneSided(oneHost), !oneHost
	r.address = address{Worker: r.worker.Address, Adapter: r.worker.HasAdapter(), Liveness: r.Monitor.Address()}
	if !oneHost {
		r.address.Network = r.worker.NetworkAddress
	}
	if err := scaffold.Publish(ctx, r.Config.Bootstrap, addressKey, r.address.public().encode()); err != nil {
		return err
	}
	return r.Monitor.Join(ctx, func(ctx context.Context, rank int) (liveness.Address, error) {
		a, err := r.fetchAddress(ctx, rank)
		return a.Liveness, err
	})
}
