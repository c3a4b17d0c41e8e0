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
	"github.com/weft-hpc/weft/mxm"
	"github.com/weft-hpc/weft/ucx"
	"github.com/weft-hpc/weft/ugni"
)

// A Backend is one fabric name.
type Backend struct {
	Name string
	Tag  string // the build tag that it needs, if any
	Open fabric.Opener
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

// backends is in order of preference.
var backends = []Backend{
	{Name: "ugni", Tag: "ugni", Open: ugni.Open},
	{Name: "ucx", Tag: "ucx", Open: ucx.Open},
	{Name: "mxm", Tag: "mxm", Open: mxm.Open},
	{Name: "fallback", Open: fallback.Open},
	{Name: "shm", Open: fallback.Open},
	{Name: "tcp", Open: fallback.Open},
	{Name: "loopback", Open: fallback.Open},
}

// All returns every fabric, in order of preference.
func All() []Backend { return slices.Clone(backends) }

// Choose returns the named fabric, or for no name the first that is built.
func Choose(name string) (Backend, error) {
	var names []string
	for _, b := range backends {
		switch {
		case b.Built() && (name == "" || name == b.Name):
			return b, nil
		case name == b.Name:
			return b, fmt.Errorf("fabric %s is not in this program: build it with -tags %s, and with cgo", name, b.Tag)
		}
		names = append(names, b.Name)
	}
	return Backend{}, fmt.Errorf("there is no fabric %q: the names are %s", name, strings.Join(names, ", "))
}
