package fallback

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/weft-hpc/weft/internal/settings"
)

var loopbackIP = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// listenTCP opens the rank's ports, and notes the addresses that lead to them.
// It listens on loopback alone if that is enough, and otherwise on what
// WEFT_IFACE allows.
func (r *rank) listenTCP(set settings.Settings, oneHost bool) (err error) {
	ips := []netip.Addr{loopbackIP}
	if !oneHost {
		if r.network, err = readNetwork(set.Interfaces); err != nil {
			return err
		}
		offered, err := r.network.offer()
		if err != nil {
			return err
		}
		ips = append(ips, offered...)
	}

	everywhere := !oneHost && len(set.Interfaces) == 0
	var port uint16
	for i, ip := range ips {
		if i == 0 || !everywhere {
			bind := ip.String()
			if everywhere {
				bind = "" // one socket, for both families
			}
			l, err := listenWithin(bind, set.Ports, r.cfg.Rank)
			if err != nil {
				return err
			}
			r.mesh.Serve(l, r.tcp)
			port = l.Addr().(*net.TCPAddr).AddrPort().Port()
		}
		r.address.TCP = append(r.address.TCP, netip.AddrPortFrom(ip, port))
	}
	r.cfg.Logger.Debug("listening", "addresses", r.address.TCP)
	return nil
}

// listenWithin takes a free port of a range. Each rank starts at a different
// one, so that those on a host mostly succeed at once.
func listenWithin(ip string, ports settings.PortRange, rank int) (l net.Listener, err error) {
	n := int(ports.Last-ports.First) + 1
	for i := range n {
		port := int(ports.First) + (rank+i)%n
		if l, err = net.Listen("tcp", net.JoinHostPort(ip, fmt.Sprint(port))); err == nil {
			return l, nil
		}
	}
	if ports.First != 0 {
		err = fmt.Errorf("no port of WEFT_PORTS=%d-%d could be opened, and each rank on a host needs one: %w", ports.First, ports.Last, err)
	}
	return nil, err
}
