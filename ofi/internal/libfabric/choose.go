//go:build ofi && linux && cgo

package libfabric

// Choosing among what fi_getinfo offers: first a provider, and then one of its domains. Every rank
// must come to the same provider and the same format of address, but each takes its nearest adapter.

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const tcpProvider = "tcp;ofi_rxm"

// preferred are the providers that are taken unasked, the best first. The last has no adapter.
var preferred = []string{"cxi", "efa", "opx", "psm2", "verbs;ofi_rxm", tcpProvider}

// An offer is one entry of fi_getinfo's list.
type offer struct {
	provider, fabric, domain string
	atomics, ipv4            bool
	device                   string // the adapter's directory under /sys, if it has one
}

func (o offer) hasAdapter() bool {
	return o.provider != tcpProvider && slices.Contains(preferred, o.provider)
}

// preference orders offers, the best first. A provider that is not listed comes last.
func (o offer) preference() []int {
	rank := slices.Index(preferred, o.provider)
	if rank < 0 {
		rank = len(preferred)
	}
	lacks := map[bool]int{false: 1}
	return []int{rank, lacks[o.atomics], lacks[o.ipv4]}
}

// A place is what the choice depends on, apart from the offers.
type place struct {
	filter    string // FI_PROVIDER, which the library has applied already
	oneHost   bool
	localRank int         // or any number that differs among the ranks of a host
	cores     unix.CPUSet // on which the rank may run
	sys       fs.FS
}

func thisRank(cfg Config, filter string) place {
	p := place{filter: filter, oneHost: cfg.OneHost, localRank: cfg.Rank, sys: os.DirFS("/sys")}
	for _, name := range []string{"PALS_LOCAL_RANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"} {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil && n >= 0 {
			p.localRank = n
			break
		}
	}
	_ = unix.SchedGetaffinity(os.Getpid(), &p.cores) // without it, no adapter is nearer than another
	return p
}

// A choice is the offer that a rank takes.
type choice struct {
	offer
	index   int
	unasked bool // it is TCP, and FI_PROVIDER allows others
}

func choose(offers []offer, p place) (choice, error) {
	named := p.filter != "" && !strings.HasPrefix(p.filter, "^")
	var usable []choice
	for i, o := range offers {
		// Naming verbs also lets through rxd, which emulates everything on datagrams.
		unnamedRxd := strings.Contains(o.provider, "ofi_rxd") && !strings.Contains(p.filter, "ofi_rxd")
		if named && !unnamedRxd || slices.Contains(preferred, o.provider) {
			usable = append(usable, choice{offer: o, index: i})
		}
	}
	if len(usable) == 0 {
		return choice{}, noProvider(p.filter)
	}
	best := slices.MinFunc(usable, func(a, b choice) int { return slices.Compare(a.preference(), b.preference()) })
	usable = slices.DeleteFunc(usable, func(c choice) bool {
		return c.provider != best.provider || c.atomics != best.atomics || c.ipv4 != best.ipv4
	})

	if best.provider != tcpProvider {
		// Adapters on different fabrics may not reach each other.
		return p.nearest(slices.DeleteFunc(usable, func(c choice) bool { return c.fabric != best.fabric })), nil
	}
	// A job on one host opens no port to the network. Otherwise the library lists the fastest
	// interface first.
	if i := slices.IndexFunc(usable, func(c choice) bool { return c.domain == "lo" }); i >= 0 && p.oneHost {
		best = usable[i]
	}
	best.unasked = !named || strings.Contains(p.filter, ",")
	return best, nil
}

func noProvider(filter string) error {
	const needs = "reliable datagrams between hosts, with ordered messages and RMA; fi_info lists what there is"
	if filter != "" {
		return fmt.Errorf("FI_PROVIDER=%s leaves no provider that has %s", filter, needs)
	}
	return errors.New("none of the providers " + strings.Join(preferred, ", ") + " has " + needs)
}

// nearest returns the domain whose adapter is local to the most of the rank's cores. The ranks
// of a host take equally near ones in turn.
func (p place) nearest(domains []choice) choice {
	var ties []choice
	most := 0
	for _, c := range domains {
		near := p.coresNear(c.device)
		if near > most {
			ties, most = nil, near
		}
		if near == most && !slices.ContainsFunc(ties, func(t choice) bool { return t.domain == c.domain }) {
			ties = append(ties, c)
		}
	}
	return ties[p.localRank%len(ties)]
}

// coresNear counts the rank's cores in a device's list of local ones, such as "0-15,64-79".
func (p place) coresNear(device string) (count int) {
	list, _ := fs.ReadFile(p.sys, device+"/local_cpulist") // a device without one is near to none
	for span := range strings.SplitSeq(strings.TrimSpace(string(list)), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(cmp.Or(to, from))
		for core := first; firstErr == nil && lastErr == nil && core <= last; core++ {
			if p.cores.IsSet(core) {
				count++
			}
		}
	}
	return count
}
