//go:build ugni && linux && cgo

package gni

import (
	"fmt"
	"os"
	"sync"
)

// An instance id tells a domain from all others on its device, whatever their
// process or library:
//
//	0:1 1:1 pid:22 counter:8
//
// Open MPI leaves both top bits clear, and UCX sets the first.
const (
	instanceMark = 1 << 30
	maxDomains   = 1 << 8
)

var instances struct {
	sync.Mutex
	used [maxDomains]bool
	last uint8
}

// newInstance takes the counters in turn, so that a late datagram for a closed
// domain does not reach the next one.
func newInstance() (uint32, error) {
	instances.Lock()
	defer instances.Unlock()
	for range maxDomains {
		instances.last++
		if !instances.used[instances.last] {
			instances.used[instances.last] = true
			return instanceMark | uint32(os.Getpid())<<8 | uint32(instances.last), nil
		}
	}
	return 0, fmt.Errorf("this process already has %d ranks on uGNI, which is the most", maxDomains)
}

func freeInstance(id uint32) {
	instances.Lock()
	defer instances.Unlock()
	instances.used[uint8(id)] = false
}
