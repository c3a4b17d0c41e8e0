// Package node connects a rank to itself and to the other ranks of its host, for any back end on
// the engine. Such a back end:
//
//  1. calls [Open], after the engine's Start;
//  2. publishes [Node.Address] inside its own address;
//  3. when the engine asks for this rank, calls [Node.ConnectSelf];
//  4. when the engine asks for a peer, looks up the peer's address, and calls [Node.Connect] if
//     [Node.Reaches] it, or else uses its own link;
//  5. calls [Node.Close], and then the engine's.
//
// Reaches gives both ranks of a pair the same answer. So a peer that calls on the back end's own
// link needs no look-up, and one that calls on the shm link is connected without the back end.
//
// The engine sleeps on all its links at once. A link's Arm must therefore not block, and a link
// must expect a Poll, or another Arm, although it has not called Wake.
package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine"
	"github.com/weft-hpc/weft/internal/engine/loopback"
	"github.com/weft-hpc/weft/internal/engine/mesh"
	"github.com/weft-hpc/weft/internal/engine/shm"
	"github.com/weft-hpc/weft/internal/host"
	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/internal/shortage"
)

// A Node is one rank's links within its host. Any goroutine may call its methods, except for
// ConnectSelf.
type Node struct {
	// Mesh makes the shm link's connections. A back end may have it make those of another
	// link that starts from a socket.
	Mesh *mesh.Mesh

	engine  *engine.Engine
	cfg     fabric.Config
	address Address
	shm     *shm.Link // nil if not in use
}

// Open adds the shm link to e, and listens for the ranks of this host. If set.Shm is off it does
// neither, and the Node reaches no peer and shares no memory.
func Open(ctx context.Context, e *engine.Engine, cfg fabric.Config, set settings.Settings) (*Node, error) {
	n := &Node{engine: e, cfg: cfg, address: Address{Host: host.Digest(host.ID())}}
	n.Mesh = mesh.New(mesh.Config{
		Rank: cfg.Rank, Size: cfg.Size, Secret: cfg.Secret, Encrypt: set.Encrypt,
		Host: e, Logger: cfg.Logger, Timeout: set.ConnectTimeout, PeerTimeout: set.PeerTimeout,
	})
	if !set.Shm {
		return n, nil
	}
	if err := shortage.Retry(ctx, set.ConnectTimeout, func() error { return n.openShm(set) }); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// openShm leaves nothing open if it fails.
func (n *Node) openShm(set settings.Settings) error {
	l, err := shm.New(n.engine, shm.Config{LocalRanks: n.cfg.LocalSize, CrossCopy: set.CrossCopy, CacheHints: set.CacheHints})
	if err != nil {
		return err
	}
	n.address.Socket = rand.Uint64() | 1
	listener, err := net.Listen("unix", n.address.socketName())
	if err != nil {
		return errors.Join(err, l.Close())
	}
	n.shm = l
	n.engine.Add(l)
	n.Mesh.Serve(listener, l)
	return nil
}

// Address returns what this rank's peers pass to Reaches and Connect.
func (n *Node) Address() Address { return n.address }

// Reaches reports whether the shm link joins this rank to the one at a: whether the two are on
// one host, and both have that link.
func (n *Node) Reaches(a Address) bool {
	return a.Host == n.address.Host && a.Socket != 0 && n.address.Socket != 0
}

// Connect starts to connect to another rank, which the Node reaches at a, unless that is under
// way or done. The engine gets the result.
func (n *Node) Connect(peer int, a Address) {
	n.Mesh.Connect(peer, func(context.Context, int) (mesh.Route, error) { return n.Route(a), nil })
}

// Route returns the Mesh's way to a rank that the Node reaches at a.
func (n *Node) Route(a Address) mesh.Route {
	return mesh.Route{Carrier: n.shm, Targets: []network.Target{{Network: "unix", Address: a.socketName()}}}
}

// ConnectSelf connects the rank to itself, with or without the shm link. It is called once, by
// the goroutine that drives the engine. It opens the loopback link only now, so that most ranks
// never poll that.
func (n *Node) ConnectSelf() {
	l := loopback.New(n.engine, n.cfg.Rank)
	n.engine.Add(l)
	l.Connect(n.cfg.Rank, l.Address())
}

// Close stops listening, and abandons unfinished connections. The links are the engine's to close.
func (n *Node) Close() { n.Mesh.Close() }
