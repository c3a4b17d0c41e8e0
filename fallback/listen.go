package fallback

import (
	"net"
	"net/netip"
	"slices"

	"github.com/weft-hpc/weft/internal/network"
	"github.com/weft-hpc/weft/internal/settings"
)

var loopbackIP = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// listenTCP opens the rank's ports, and notes the addresses that lead to them.
// It listens on loopback alone if that is enough, and otherwise on what
// WEFT_IFACE allows.
func (r *rank) listenTCP(set settings.Settings, oneHost bool) (err error) {
	var listeners []net.Listener
	var advertised []netip.AddrPort
	if !oneHost {
		listeners, advertised, err = r.network.ListenForHosts(set.Ports, r.cfg.Rank)
		if err != nil {
			return err
		}
	}
	if oneHost || len(set.Interfaces) > 0 { // otherwise the first listener takes loopback too
		l, err := network.Listen(loopbackIP.String(), set.Ports, r.cfg.Rank)
		if err != nil {
			network.CloseAll(listeners)
			return err
		}
		listeners = slices.Insert(listeners, 0, l)
	}
	for _, l := range listeners {
		r.node.Mesh.Serve(l, r.tcp)
	}
	loopback := netip.AddrPortFrom(loopbackIP, network.AddressOf(listeners[0]).Port())
	r.address.tcp = slices.Insert(advertised, 0, loopback)
	r.cfg.Logger.Debug("listening", "addresses", r.address.tcp)
	return nil
}
