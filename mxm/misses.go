//go:build mxm && linux && cgo

package mxm

import (
	"slices"

	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

// misses are the probes that have found nothing since Progress last reported
// work. MXM's own thread may take in a message without a word, and whoever
// sleeps until one arrives would then sleep on. So they are tried again whenever
// the alarm rings.
type misses struct {
	wanted   []libmxm.Selector
	overflow bool // there were more than maxMisses
}

const maxMisses = 16

func (m *misses) note(want libmxm.Selector) {
	switch {
	case m.overflow || slices.Contains(m.wanted, want):
	case len(m.wanted) == maxMisses:
		m.overflow = true
	default:
		m.wanted = append(m.wanted, want)
	}
}

// arrived reports whether one of the probes might now succeed.
func (m *misses) arrived(lib *libmxm.Context) bool {
	return m.overflow || slices.ContainsFunc(m.wanted, func(want libmxm.Selector) bool {
		_, ok := lib.Probe(want, false)
		return ok
	})
}

func (m *misses) forget() { m.wanted, m.overflow = m.wanted[:0], false }
