// Package backend lists the fabrics that a program can name, and which of them
// this build has. It is the only package above fabric that imports back ends.
package backend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/linked"
	"github.com/weft-hpc/weft/internal/settings"
	"github.com/weft-hpc/weft/mxm"
	"github.com/weft-hpc/weft/ofi"
	"github.com/weft-hpc/weft/ucx"
	"github.com/weft-hpc/weft/ugni"
)

// A Backend is one fabric name.
type Backend struct {
	Name string
	Tag  string // the build tag that it needs, if any
	Open fabric.Opener

	// ClosesWithBarrier says that the fabric's Close uses the barrier of its Bootstrap.
	ClosesWithBarrier bool

	priority int // the highest that is built is the default
}

// Built reports whether this build has the fabric.
func (b Backend) Built() bool { return b.Tag == "" || linked.Libraries[b.Tag] != nil }

// Describe reports the version and devices of a built fabric's vendor library, if it has one.
func (b Backend) Describe() (string, error) {
	if b.Tag == "" {
		return "", nil
	}
	return linked.Libraries[b.Tag]()
}

// backends is the one list of fabrics, in the order in which help and errors name them.
var backends = []Backend{
	{Name: "loopback", Open: fallback.Open, priority: 0},
	{Name: "shm", Open: fallback.Open, priority: 20},
	{Name: "tcp", Open: fallback.Open, priority: 10},
	{Name: "fallback", Open: fallback.Open, priority: 30},
	{Name: "ucx", Tag: "ucx", Open: ucx.Open, ClosesWithBarrier: true, priority: 50},
	{Name: "ugni", Tag: "ugni", Open: ugni.Open, priority: 60},
	{Name: "ofi", Tag: "ofi", Open: ofi.Open, priority: 55},
	{Name: "mxm", Tag: "mxm", Open: mxm.Open, ClosesWithBarrier: true, priority: 40},
}

func init() {
	for _, b := range backends {
		settings.FabricNames = append(settings.FabricNames, b.Name)
	}
}

// Encrypts reports whether the named fabric honours WEFT_ENCRYPT. No vendor's library does.
func Encrypts(name string) bool {
	return slices.ContainsFunc(backends, func(b Backend) bool { return b.Name == name && b.Tag == "" })
}

// All returns every fabric, in order of preference.
func All() []Backend {
	return slices.SortedFunc(slices.Values(backends), func(a, b Backend) int { return b.priority - a.priority })
}

// Choose returns the named fabric, or for no name the most preferred that is built.
func Choose(name string) (Backend, error) {
	for _, b := range All() {
		switch {
		case b.Built() && (name == "" || name == b.Name):
			return b, nil
		case name == b.Name:
			return b, fmt.Errorf("fabric %s is not in this program: build it with -tags %s, and with cgo", name, b.Tag)
		}
	}
	return Backend{}, fmt.Errorf("there is no fabric %q: the names are %s", name, strings.Join(settings.FabricNames, ", "))
}
