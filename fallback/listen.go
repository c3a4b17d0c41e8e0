package fallback

import (
	"net"
	"net/netip"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
)

var loopbackIP = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// listenTCP opens the rank's ports, and notes the addresses that lead to them.
// It listens on loopback alone if that is enough, and otherwise on what
// WEFT_IFACE allows.
func (r *rank) listenTCP(set settings.Settings, oneHost bool) (err error) {
	ips := []netip.Addr{loopbackIP}
	if !oneHost {
		if r.network, err = network.Read(set.Interfaces); err != nil {
			return err
		}
		offered, err := r.network.Offer()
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
			l, err := network.Listen(bind, set.Ports, r.cfg.Rank)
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
