package link

import (
	"context"
	"net"
	"time"
)

// A Carrier is a link that starts from a stream connection.
type Carrier interface {
	// Adopt takes over the connection to a peer. It runs on a goroutine of
	// its own and may block, but not past the end of ctx. Unless it fails,
	// it leads to [Host.Connected], and ctx no longer affects the connection.
	// It waits out a shortage of descriptors or memory for up to timeout.
	Adopt(ctx context.Context, peer int, c net.Conn, timeout time.Duration) error
}
