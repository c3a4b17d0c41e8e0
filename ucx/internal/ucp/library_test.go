//go:build ucx && linux && cgo

package ucp

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// listing returns what UCX prints for a context with these transports.
func listing(transports string) contextInfo {
	var text strings.Builder
	for i, name := range strings.Fields(transports) {
		fmt.Fprintf(&text, "#      resource %d  :  md %d  dev %d  flags -- %s\n", i, i, i, name)
	}
	return contextInfo(text.String())
}

// No test can reach most of these adapters, so their names are from UCX's source.
func TestWhatTransportsAllow(t *testing.T) {
	type allowed struct{ adapter, accesses, atomics, efa bool }
	for _, c := range []struct {
		transports string
		oneHost    bool
		want       allowed
	}{
		{"self/memory tcp/eth0", true, allowed{}},
		{"self/memory sysv/memory", true, allowed{accesses: true, atomics: true}},
		{"sysv/memory tcp/eth0", false, allowed{}},
		{"sysv/memory rc_verbs/rxe0:1 ud_verbs/rxe0:1", true, allowed{adapter: true, accesses: true}},
		{"rc_verbs/mlx5_0:1 rc_mlx5/mlx5_0:1 ud_mlx5/mlx5_0:1", false, allowed{adapter: true, accesses: true, atomics: true}},
		{"dc_mlx5/mlx5_0:1", false, allowed{adapter: true, accesses: true, atomics: true}},
		{"ud_verbs/mlx4_0:1", false, allowed{adapter: true}},
		{"tcp/eth0 srd/efa_0:1 ud_verbs/efa_0:1", false, allowed{efa: true}},
	} {
		info := listing(c.transports)
		oneSided := info.oneSided(c.oneHost)
		assert.Equal(t, c.want, allowed{info.hasAdapter(), oneSided.Usable, oneSided.Atomics, info.ignoresEFA()}, c.transports)
	}
}
