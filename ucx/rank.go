//go:build ucx && linux && cgo

package ucx

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A rank is one rank's Fabric. Its caller's lock guards all of it, and other goroutines reach
// it through Post.
type rank struct {
	scaffold.Rank
	worker    *ucp.Worker
	address   address // never changes after Open
	published []byte  // the address, encoded
	requests  scaffold.Table[request]

	peers          map[int]*peer
	recent         *peer // the last to be looked for, or nil
	lookups        scaffold.Lookups
	pendingLookups int // whose results have not been read
	quiescence     quiescenceProbe

	regions  map[uintptr]*ucp.Memory
	remotes  map[fabric.Remote]*remote
	oneSided ucp.OneSided
	handles  uintptr // the last one given to a region or a remote
}

func open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	r := &rank{peers: map[int]*peer{}, regions: map[uintptr]*ucp.Memory{}, remotes: map[fabric.Remote]*remote{}}
	r.Init("ucx", cfg)
	r.requests.New = func() *request { return &request{slot: r.worker.NewSlot()} }
	if r.worker, err = ucp.Open(cfg.Size, cfg.LocalSize, r.Wake); err != nil {
		return nil, err
	}
	if r.worker.Warnings != "" {
		cfg.Logger.Warn("UCX: " + r.worker.Warnings)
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
		return messagesOnly{r}, nil
	}
	return r, nil
}

// messagesOnly hides [fabric.RMA], so that windows go by messages.
type messagesOnly struct{ fabric.Fabric }

func (r *rank) publish(ctx context.Context, set settings.Settings) error {
	oneHost, err := locality.OneHost(ctx, r.Config, host.ID())
	if err == nil && !oneHost {
		err = r.Monitor.SpanHosts(set)
	}
	if err != nil {
		return err
	}
	r.oneSided = r.worker.OneSided(oneHost)
	r.address = address{Worker: r.worker.Address, Adapter: r.worker.HasAdapter(), Liveness: r.Monitor.Address()}
	if !oneHost {
		r.address.Network = r.worker.NetworkAddress
	}
	if r.published, err = json.Marshal(r.address); err != nil {
		return err
	}
	return scaffold.Publish(ctx, r.Config.Bootstrap, addressKey, r.published)
}

// Info implements [fabric.Fabric]. UCX chooses its eager limit for each peer,
// from the transports and its settings, and does not reveal it.
func (r *rank) Info() fabric.Info {
	return fabric.Info{Name: "ucx", Contexts: fabric.MaxContexts, EagerLimit: -1}
}

// Stats implements [fabric.Fabric].
func (r *rank) Stats() fabric.Stats { return fabric.Stats{Sent: r.Sent(), Endpoints: len(r.peers)} }

// Progress implements [fabric.Fabric].
func (r *rank) Progress() bool {
	worked := r.poll()
	if r.InboxFull() {
		r.ReadInbox()
		worked = true
	}
	if len(r.FailedPeers) > 0 && r.canPurge() {
		r.purgeFailed()
		worked = true
	}
	return worked
}

// poll advances UCX, and finishes what it has completed.
func (r *rank) poll() bool {
	id, worked := r.worker.Progress()
	if id != 0 {
		r.ReadDisconnects()
	}
	for id != 0 {
		q := r.requests.Find(id)
		id = q.slot.Next()
		r.finish(q, r.outcome(q))
	}
	return worked
}

// Arm implements [fabric.Fabric].
func (r *rank) Arm() bool { return !r.InboxFull() && !r.canPurge() && r.worker.Arm() }
