// Package oob makes the authenticated stream connections between ranks: those of the
// shm and tcp links, of the TCP store, and of liveness monitoring. A [Server] accepts
// them and [Config.Dial] makes them.
//
// Before anything else is read from a connection, both ends prove that they know the
// job's secret. Both wait out a shortage of descriptors, and turn on keepalive.
// With [Config.Encrypt], a TCP connection is an [Encrypted].
package oob

import (
	"log/slog"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/oob/keepalive"
)

// A Protocol identifies what is spoken after the handshake.
type Protocol struct {
	Name    string // for errors
	Magic   [4]byte
	Version uint32
}

// A Config describes this rank's end of the connections of one protocol.
type Config struct {
	Protocol Protocol
	Secret   []byte
	Rank     int

	// If Size is not zero, a Server drops a dialer that is not another rank below Size.
	// A protocol that explains a wrong rank to the dialer leaves it zero.
	Size int

	// ConnectTimeout bounds each wait for a descriptor, and the time for which Dial
	// repeats a handshake that the server drops.
	ConnectTimeout time.Duration
	// DialTimeout bounds reaching one port of a peer.
	DialTimeout time.Duration
	// PeerTimeout is how long the other host of a connection may be silent.
	PeerTimeout time.Duration

	// Encrypt has TCP connections carry TLS. Both ends must agree on it.
	Encrypt bool

	Logger *slog.Logger // may be nil
}

// enableKeepalive makes c fail if its other host falls silent. Where the system
// refuses, the connection still works, with the system's own timing.
func (cfg Config) enableKeepalive(c net.Conn) {
	err := keepalive.Enable(c, cfg.PeerTimeout)
	if err != nil && cfg.Logger != nil {
		cfg.Logger.Info("cannot apply WEFT_PEER_TIMEOUT", "to", c.RemoteAddr(), "error", err)
	}
}
