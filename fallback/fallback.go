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
	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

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
	oneHost := true // or the ranks find that they cannot reach each other
	if cfg.Name == "tcp" || cfg.Name == "fallback" {
		oneHost, err = locality.OneHost(ctx, cfg, host.ID())
		if err != nil {
			return nil, err
		}
	}
	r := &rank{cfg: cfg}
	r.Engine = engine.New(engine.Config{Config: cfg, EagerLimit: eagerLimit, UnmatchedLimit: set.UnmatchedLimit})

	links, err := r.openLinks(ctx, set, oneHost)
	r.Start(r.connect, links...)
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

// openLinks returns the links that it has opened, also with an error.
func (r *rank) openLinks(ctx context.Context, set settings.Settings, oneHost bool) (links []link.Link, err error) {
	r.address = address{Host: host.ID(), Network: host.Network()}
	var useShm, useTCP bool
	switch r.cfg.Name {
	case "loopback":
		r.loopback = loopback.New(r.Engine, r.cfg.Rank)
		r.address.Loopback = r.loopback.Address()
		return []link.Link{r.loopback}, nil
	case "shm":
		useShm = true
	case "tcp":
		useTCP = true
	case "fallback":
		useShm, useTCP = shm.Supported, !shm.Supported || !oneHost
	}

	r.mesh = mesh.New(mesh.Config{
		Rank: r.cfg.Rank, Size: r.cfg.Size, Secret: r.cfg.Secret,
		Host: r.Engine, Logger: r.cfg.Logger, Route: r.route, Timeout: set.ConnectTimeout, PeerTimeout: set.PeerTimeout,
	})
	retry := func(try func() error) error { return shortage.Retry(ctx, set.ConnectTimeout, try) }
	if useShm {
		if err := retry(func() error { return r.openShm(set) }); err != nil {
			return links, err
		}
		links = append(links, r.shm)
		if err := retry(r.listenUnix); err != nil {
			return links, err
		}
	}
	if useTCP && r.cfg.Size > 1 {
		if err := retry(func() error { return r.openTCP(set, oneHost) }); err != nil {
			return links, err
		}
		links = append(links, r.tcp)
		return links, retry(func() error { return r.listenTCP(set, oneHost) })
	}
	return links, nil
}

func (r *rank) openShm(set settings.Settings) (err error) {
	r.shm, err = shm.New(r.Engine, r.cfg.LocalSize, set.CrossCopy)
	return err
}

func (r *rank) openTCP(set settings.Settings, oneHost bool) (err error) {
	r.network, err = network.Read(set.Interfaces)
	if err != nil && !oneHost { // on one host, it only names the interface in errors
		return err
	}
	r.tcp, err = tcp.New(r.Engine, r.network, set.PeerTimeout)
	return err
}

// connect is how the engine asks for a connection.
func (r *rank) connect(peer int) {
	switch {
	case peer == r.cfg.Rank:
		if r.loopback == nil { // so far polls have been spared it
			r.loopback = loopback.New(r.Engine, peer)
			r.Add(r.loopback)
		}
		r.loopback.Connect(peer, r.loopback.Address())
	case r.mesh != nil:
		r.mesh.Connect(peer)
	default:
		// The ranks share a process, and so does their store: this is quick.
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
