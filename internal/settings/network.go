package settings

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// An Interface selects addresses of this host. One of its fields is set.
type Interface struct {
	Name  string
	Range netip.Prefix
}

// Selects reports whether i selects an address of the named interface.
func (i Interface) Selects(name string, addr netip.Addr) bool {
	return strings.EqualFold(i.Name, name) || i.Range.Contains(addr)
}

func (i Interface) String() string {
	if i.Name != "" {
		return i.Name
	}
	return i.Range.String()
}

// parseInterfaces splits at commas alone, since a name on Windows has spaces.
func parseInterfaces(text string) ([]Interface, error) {
	var list []Interface
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if addr, err := netip.ParseAddr(item); err == nil {
			list = append(list, Interface{Range: netip.PrefixFrom(addr, addr.BitLen())})
		} else if prefix, err := netip.ParsePrefix(item); err == nil {
			list = append(list, Interface{Range: prefix.Masked()})
		} else if strings.Contains(item, "/") {
			return nil, fmt.Errorf("%q is not a range such as 10.1.0.0/16 or fd00::/64", item)
		} else if item != "" {
			list = append(list, Interface{Name: item})
		}
	}
	if list == nil {
		return nil, errors.New("want names or ranges, such as ib0,10.1.0.0/16")
	}
	return list, nil
}

// A PortRange includes both of its ends.
type PortRange struct{ First, Last uint16 }

func parsePorts(text string) (PortRange, error) {
	from, to, isRange := strings.Cut(strings.Replace(text, ":", "-", 1), "-")
	if !isRange {
		to = from
	}
	r := PortRange{parsePort(from), parsePort(to)}
	if r.First == 0 || r.Last < r.First {
		return r, errors.New("want a rising range of ports from 1 to 65535, such as 50000-50099")
	}
	return r, nil
}

// parsePort returns zero for what is not a port.
func parsePort(text string) uint16 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(n)
}

func parseAddr(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	host, zone, hasZone := strings.Cut(host, "%")
	host = normalize(host)
	if err != nil || host == "" || strings.ContainsAny(host, "/ ") || parsePort(port) == 0 {
		return "", errors.New("want rank 0's host and a port from 1 to 65535, such as node1:7400 or [fd00::1]:7400")
	}
	if hasZone {
		host += "%" + strings.TrimSpace(zone) // an interface's name keeps its case
	}
	return net.JoinHostPort(host, strings.TrimSpace(port)), nil
}
