package network

import (
	"context"
	"fmt"
	"net"

	"github.com/weft-hpc/weft/internal/settings"
)

// Listen takes a free port of a range. Ranks that give different numbers
// start at different ones, so that those on a host mostly succeed at once.
func Listen(ip string, ports settings.PortRange, number int) (l net.Listener, err error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // which lacks the options that notice a silent host
	n := int(ports.Last-ports.First) + 1
	for i := range n {
		port := int(ports.First) + (number+i)%n
		if l, err = config.Listen(context.Background(), "tcp", net.JoinHostPort(ip, fmt.Sprint(port))); err == nil {
			return l, nil
		}
	}
	if ports.First != 0 {
		err = fmt.Errorf("no port of WEFT_PORTS=%d-%d could be opened, and each rank on a host needs one: %w", ports.First, ports.Last, err)
	}
	return nil, err
}
