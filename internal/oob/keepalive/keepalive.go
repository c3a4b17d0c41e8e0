// Package keepalive has the kernel end a TCP connection whose other host has
// fallen silent. Probes are answered by that host's kernel, so a process that
// computes, or is stopped in a debugger, is not silent.
package keepalive

import (
	"errors"
	"net"
	"time"
)

// Probes are whole seconds apart, and one may be lost. Linux takes no interval
// over about nine hours.
const minTimeout, maxTimeout = 3 * time.Second, 24 * time.Hour

// Timeout clamps d to the range that keepalive probes can enforce.
func Timeout(d time.Duration) time.Duration { return min(max(d, minTimeout), maxTimeout) }

// Remote reports whether c is a TCP connection that may lead to another host.
func Remote(c net.Conn) bool {
	addr, ok := c.RemoteAddr().(*net.TCPAddr)
	return ok && !addr.IP.IsLoopback()
}

// Enable makes a remote connection fail once its other host has been silent for
// timeout, and leaves any other alone.
//
// No probes are sent while data waits to be acknowledged. Linux bounds that wait
// too, but counts a full receive buffer as silence: see [AllowStalls]. Other
// systems give up in their own time.
func Enable(c net.Conn, timeout time.Duration) error {
	tcp, ok := c.(*net.TCPConn)
	if !ok || !Remote(c) {
		return nil
	}
	timeout = Timeout(timeout)
	return errors.Join(tcp.SetKeepAliveConfig(probes(timeout)), limitUnacknowledged(tcp, timeout))
}

// probes returns a schedule that gives up within timeout, and not long before.
func probes(timeout time.Duration) net.KeepAliveConfig {
	interval := max((timeout / 8).Truncate(time.Second), time.Second)
	return net.KeepAliveConfig{Enable: true, Idle: interval, Interval: interval, Count: int(timeout/interval) - 1}
}

// AllowStalls is for a connection that may fill the buffer of a reader that is
// stopped. It lifts the bound on unacknowledged data, and keeps the probes.
func AllowStalls(c net.Conn) error {
	if tcp, ok := c.(*net.TCPConn); ok && Remote(c) {
		return limitUnacknowledged(tcp, 0)
	}
	return nil
}
