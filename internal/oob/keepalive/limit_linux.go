package keepalive

import (
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/network"
)

// limitUnacknowledged sets TCP_USER_TIMEOUT. The kernel's tcp_probe_timer also
// applies it to a zero window, even when every probe of that is answered.
func limitUnacknowledged(c *net.TCPConn, d time.Duration) error {
	return network.SetOption(c, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(d.Milliseconds()))
}
