//go:build !linux

package keepalive

import (
	"net"
	"time"
)

func limitUnacknowledged(*net.TCPConn, time.Duration) error { return nil }
