// Package fallback is Weft's pure-Go fabric. It needs no C compiler and no
// special hardware, and offers these under [fabric.Config.Name]:
//
//   - "loopback": ranks in one process.
//   - "shm": shared memory between ranks on one host. It needs Linux.
//   - "tcp": TCP between all ranks.
//   - "fallback", the default: shm within a host where there is such a thing,
//     and tcp otherwise.
//
// Programs choose among them with comm.WithFabric or WEFT_FABRIC, and need not
// import this package.
package fallback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback/internal/loopback"
	"github.com/weft-hpc/weft/fallback/internal/mesh"
	"github.com/weft-hpc/weft/fallback/internal/tcp"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

// eagerLimit is the largest message that a receiver takes before it has a matching receive.
const eagerLimit = 256 << 10

// A rank is one rank's Fabric: an engine, and the means to connect its links.
type rank struct {
	*engine.Engine
	cfg     fabric.Config
	address address
	network network.Host // empty unless tcp is in use

	// Each is nil if not in use.
	loopback *loopback.Link
	shm      *shm.Link
	tcp      *tcp.Link
	mesh     *mesh.Mesh
}

// Open is a [fabric.Opener], whose Fabric also implements [fabric.Mapper]. It
// reads the WEFT_* settings from the environment.
func Open(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, err
	}
	cfg.Name = cmp.Or(cfg.Name, "fallback")
	if !slices.Contains([]string{"loopback", "shm", "tcp", "fallback"}, cfg.Name) {
		return nil, fmt.Errorf("package fallback has no fabric %q", cfg.Name)
	}
	oneHost := true // loopback and shm assume it, and exchangeAddresses fails if it is wrong
	if cfg.Name == "tcp" || cfg.Name == "fallback" {
		oneHost, err = locality.OneHost(ctx, cfg, host.ID())
		if err != nil {
			return nil, err
		}
	}
	r := &rank{cfg: cfg, address: address{Host: host.ID(), Network: host.Network()}}
	r.Engine = engine.New(engine.Config{Config: cfg, EagerLimit: eagerLimit, UnmatchedLimit: set.UnmatchedLimit})
	r.Start(r.connect)

	err = r.openLinks(ctx, set, oneHost)
	if err == nil {
		err = r.exchangeAddresses(ctx)
	}
	if err != nil {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return nil, errors.Join(err, r.Close(ended))
	}
	return r, nil
}

// openLinks opens the links that the fabric needs, and adds them to the engine.
func (r *rank) openLinks(ctx context.Context, set settings.Settings, oneHost bool) error {
	name := r.cfg.Name
	if name == "loopback" {
		r.openLoopback()
		r.address.Loopback = r.loopback.Address()
		return nil
	}
	r.mesh = mesh.New(mesh.Config{
		Rank: r.cfg.Rank, Size: r.cfg.Size, Secret: r.cfg.Secret,
		Host: r.Engine, Logger: r.cfg.Logger, Route: r.route, Timeout: set.ConnectTimeout, PeerTimeout: set.PeerTimeout,
	})
	useShm := name == "shm" || name == "fallback" && shm.Supported
	useTCP := name != "shm" && r.cfg.Size > 1 && (!useShm || !oneHost)

	// Each step needs descriptors, and so may have to wait out a shortage of them.
	var steps []func() error
	if useShm {
		steps = append(steps, func() error { return r.openShm(set) }, r.listenUnix)
	}
	if useTCP {
		steps = append(steps, func() error { return r.openTCP(set, oneHost) }, func() error { return r.listenTCP(set, oneHost) })
	}
	for _, step := range steps {
		if err := shortage.Retry(ctx, set.ConnectTimeout, step); err != nil {
			return err
		}
	}
	return nil
}

func (r *rank) openLoopback() {
	r.loopback = loopback.New(r.Engine, r.cfg.Rank)
	r.Add(r.loopback)
}

func (r *rank) openShm(set settings.Settings) (err error) {
	r.shm, err = shm.New(r.Engine, shm.Config{LocalRanks: r.cfg.LocalSize, CrossCopy: set.CrossCopy, CacheHints: set.CacheHints})
	if err == nil {
		r.Add(r.shm)
	}
	return err
}

func (r *rank) openTCP(set settings.Settings, oneHost bool) (err error) {
	r.network, err = network.Read(set.Interfaces)
	if err != nil && !oneHost { // on one host, the interfaces serve only to be named in errors
		return err
	}
	r.tcp, err = tcp.New(r.Engine, r.network, set.PeerTimeout)
	if err == nil {
		r.Add(r.tcp)
	}
	return err
}

// connect is how the engine asks for a connection.
func (r *rank) connect(peer int) {
	switch {
	case peer == r.cfg.Rank:
		if r.loopback == nil { // it is opened late, so that most ranks never poll it
			r.openLoopback()
		}
		r.loopback.Connect(peer, r.loopback.Address())
	case r.mesh != nil:
		r.mesh.Connect(peer)
	default:
		// The ranks and their store are in this process, so the look-up does not block.
		if a, err := r.addressOf(context.Background(), peer); err != nil {
			r.Failed(peer, err)
		} else {
			r.loopback.Connect(peer, a.Loopback)
		}
	}
}

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	if r.mesh != nil {
		r.mesh.Close()
	}
	return r.Engine.Close(ctx)
}
