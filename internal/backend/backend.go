// Package backend lists the fabrics that a program can name, and which of them
// this build has. It is the only package above fabric that imports back ends.
package backend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fallback"
)

// A Backend is one fabric name.
type Backend struct {
	Name string
	Tag  string        // the build tag that it needs, if any
	Open fabric.Opener // nil if it is not in this build

	// Describe, if not nil, reports the vendor library's version and devices.
	Describe func() (string, error)
}

// Built reports whether this build has the fabric.
func (b Backend) Built() bool { return b.Open != nil }

// backends is in order of preference.
var backends = []Backend{
	{Name: "ugni", Tag: "ugni"},
	{Name: "ucx", Tag: "ucx"},
	{Name: "mxm", Tag: "mxm"},
	{Name: "fallback", Open: fallback.Open},
	{Name: "shm", Open: fallback.Open},
	{Name: "tcp", Open: fallback.Open},
	{Name: "loopback", Open: fallback.Open},
}

// Provide fills in a row. The one file for each build tag calls it from init.
func Provide(name string, open fabric.Opener, describe func() (string, error)) {
	b := &backends[slices.IndexFunc(backends, func(b Backend) bool { return b.Name == name })]
	b.Open, b.Describe = open, describe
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
