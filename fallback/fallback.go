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
	"github.com/weft-hpc/weft/fallback/internal/tcp"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/engine/loopback"
	"github.com/weft-hpc/weft/internal/engine/node"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/oob"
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

	// The fabric "loopback" has only the first of these, and the others never have it.
	loopback *loopback.Link
	node     *node.Node
	tcp      *tcp.Link // nil if not in use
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
	if set.Encrypt {
		oob.AttestEncryption(ctx)
	}
	oneHost := true // loopback and shm assume it, and exchangeAddresses fails if it is wrong
	if cfg.Name == "tcp" || cfg.Name == "fallback" {
		oneHost, err = locality.OneHost(ctx, cfg, host.ID())
		if err != nil {
			return nil, err
		}
	}
	r := &rank{cfg: cfg, address: newAddress()}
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
func (r *rank) openLinks(ctx context.Context, set settings.Settings, oneHost bool) (err error) {
	name := r.cfg.Name
	if name == "loopback" {
		r.loopback = loopback.New(r.Engine, r.cfg.Rank)
		r.Add(r.loopback)
		r.address.loopback = r.loopback.Address()
		return nil
	}

	// Here the fabric's name decides on shm. WEFT_SHM is for a vendor's fabric.
	set.Shm = name == "shm" || name == "fallback" && shm.Supported
	r.node, err = node.Open(ctx, r.Engine, r.cfg, set)
	if err != nil {
		return err
	}
	r.address.node = r.node.Address()
	if name == "shm" || r.cfg.Size == 1 || set.Shm && oneHost {
		return nil
	}

	// Each step needs descriptors, and so may have to wait out a shortage of them.
	if err := shortage.Retry(ctx, set.ConnectTimeout, func() error { return r.openTCP(set, oneHost) }); err != nil {
		return err
	}
	return shortage.Retry(ctx, set.ConnectTimeout, func() error { return r.listenTCP(set, oneHost) })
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
	case r.node == nil:
		// The ranks and their store are in this process, so the look-up does not block.
		if a, err := r.addressOf(context.Background(), peer); err != nil {
			r.Failed(peer, err)
		} else {
			r.loopback.Connect(peer, a.loopback)
		}
	case peer == r.cfg.Rank:
		r.node.ConnectSelf()
	default:
		r.node.Mesh.Connect(peer, r.route)
	}
}

// Close implements [fabric.Fabric].
func (r *rank) Close(ctx context.Context) error {
	if r.node != nil {
		r.node.Close()
	}
	return r.Engine.Close(ctx)
}
