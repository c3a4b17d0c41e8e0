//go:build ucx && linux && cgo

package ucx

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/oob/liveness"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A rank is one rank's Fabric. Its caller's lock guards all of it but the inbox,
// through which other goroutines reach it.
type rank struct {
	cfg       fabric.Config
	worker    *ucp.Worker
	monitor   *liveness.Monitor
	inbox     inbox
	address   address // never changes after Open
	published []byte  // the address, encoded

	requests []*request // by slot id
	spare    []*request

	peers    map[int]*peer
	recent   *peer   // the last to be looked for, or nil
	lost     []*peer // whose operations Progress has yet to end
	bereaved bool    // some peer has been buried
	roll     rollCall
	lookups  lookups

	regions  map[uintptr]*ucp.Memory
	remotes  map[fabric.Remote]*remote
	oneSided ucp.OneSided
	handles  uintptr // the last one given to a region or a remote

	sent    [2]fabric.Traffic // by the Sync flag
	closing bool              // the caller is told nothing more
}

// lookups are the goroutines that fetch peers' addresses.
type lookups struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	pending int // whose results have not been read
}

func open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	r := &rank{
		cfg: cfg, requests: []*request{nil}, peers: map[int]*peer{},
		regions: map[uintptr]*ucp.Memory{}, remotes: map[fabric.Remote]*remote{},
		sent: [2]fabric.Traffic{{Link: "ucx", Protocol: "standard"}, {Link: "ucx", Protocol: "synchronous"}},
	}
	r.inbox.init(cfg.Wake)
	if r.worker, err = ucp.Open(cfg.Size, cfg.LocalSize, r.inbox.wake); err != nil {
		return nil, err
	}
	if r.worker.Warnings != "" {
		cfg.Logger.Warn("UCX: " + r.worker.Warnings)
	}
	r.monitor, err = liveness.Listen(cfg.Rank, cfg.Size, func(id int, how liveness.Reason) {
		r.inbox.postParting(parting{id, how})
	})
	if err != nil {
		r.worker.Close()
		return nil, err
	}
	r.monitor.OnMessage(func(id int, text []byte) { r.inbox.postNote(note{id, text}) })
	r.lookups.ctx, r.lookups.cancel = context.WithCancel(context.Background())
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
	oneHost, err := locality.OneHost(ctx, r.cfg, host.ID())
	if err == nil && !oneHost {
		err = r.monitor.SpanHosts(set)
	}
	if err != nil {
		return err
	}
	r.oneSided = r.worker.OneSided(oneHost)
	r.address = address{Worker: r.worker.Address(), Adapter: r.worker.HasAdapter(), Liveness: r.monitor.Address()}
	if !oneHost {
		r.address.Network = r.worker.NetworkAddress()
	}
	if r.published, err = json.Marshal(r.address); err != nil {
		return err
	}
	if err := r.cfg.Bootstrap.Put(ctx, addressKey, r.published); err != nil {
		return err
	}
	return r.cfg.Bootstrap.Barrier(ctx)
}

// Info implements [fabric.Fabric]. UCX chooses its eager limit for each peer,
// from the transports and its settings, and does not reveal it.
func (r *rank) Info() fabric.Info {
	return fabric.Info{Name: "ucx", Contexts: fabric.MaxContexts, EagerLimit: -1}
}

// Stats implements [fabric.Fabric].
func (r *rank) Stats() fabric.Stats {
	stats := fabric.Stats{Endpoints: len(r.peers)}
	for _, t := range r.sent {
		if t.Messages > 0 {
			stats.Sent = append(stats.Sent, t)
		}
	}
	return stats
}

// Progress implements [fabric.Fabric].
func (r *rank) Progress() bool {
	worked := r.poll()
	if r.inbox.full.Load() {
		r.readLookups()
		r.readNotes()
		worked = true
	}
	if len(r.lost)+len(r.roll.lost) > 0 {
		return r.buryLost() || worked
	}
	return worked
}

// poll advances UCX, and finishes what it has completed.
func (r *rank) poll() bool {
	id, worked := r.worker.Progress()
	if id != 0 && r.inbox.full.Load() {
		r.readPartings() // which may put a completion in doubt
	}
	for id != 0 {
		q := r.requests[id]
		id = q.slot.Next()
		r.finish(q, r.outcome(q))
	}
	return worked
}

// Arm implements [fabric.Fabric].
func (r *rank) Arm() bool {
	if r.inbox.full.Load() || r.canBury() {
		return false
	}
	return r.worker.Arm()
}
