//go:build ucx && linux && cgo

package ucx

import (
	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/scaffold"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/ucx/internal/ucp"
)

// A rank is one rank's Fabric. Its caller's lock guards all of it, and other goroutines reach
// it through Post.
type rank struct {
	scaffold.Rank
	worker   *ucp.Worker
	address  address // never changes after Open
	requests scaffold.Table[request]

	lists    libraryLists
	overflow overflow

	spansHosts bool // the job does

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

// newRank starts UCX.
func newRank(cfg fabric.Config, set settings.Settings) (r *rank, err error) {
	r = &rank{peers: map[int]*peer{}, regions: map[uintptr]*ucp.Memory{}, remotes: map[fabric.Remote]*remote{}}
	r.Init("ucx", cfg)
	r.requests.New = func() *request { return &request{slot: r.worker.NewSlot()} }
	r.worker, err = ucp.Open(ucp.Config{
		Ranks: cfg.Size, LocalRanks: cfg.LocalSize, RegCache: set.RegCache, Wake: r.Wake, Post: r.Post,
		OnRefusal: func(err error) { cfg.Logger.Warn("messages that cannot be registered are copied", "error", err) },
	})
	if err != nil {
		return nil, err
	}
	if r.worker.Warnings != "" {
		cfg.Logger.Warn("UCX: " + r.worker.Warnings)
	}
	return r, nil
}

// Info implements [fabric.Fabric]. UCX chooses its eager limit for each peer,
// from the transports and its settings, and does not reveal it.
func (r *rank) Info() fabric.Info {
	return fabric.Info{Name: "ucx", Contexts: fabric.MaxContexts, EagerLimit: -1}
}

// Stats implements [fabric.Fabric].
func (r *rank) Stats() fabric.Stats {
	return fabric.Stats{Sent: r.Sent(), Endpoints: len(r.peers), Registrations: r.worker.Registrations()}
}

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
	if r.overflow.needsPoll() && r.pollOverflow() {
		worked = true
	}
	return worked
}

// Arm implements [fabric.Fabric].
func (r *rank) Arm() bool {
	return !r.InboxFull() && !r.canPurge() && r.overflowIsIdle() && r.worker.Arm()
}
