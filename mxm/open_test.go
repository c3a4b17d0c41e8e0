//go:build mxm && linux && cgo

package mxm_test

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/fields"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/mxm"
	"github.com/weft-hpc/weft/mxm/internal/libmxm"
)

func TestInitSaysWhatIsMissing(t *testing.T) {
	for _, c := range []struct{ variable, value, want string }{
		{"MXM_MODEL_FAIL", "mxm_init", "no usable Mellanox adapter"},
		{"MXM_MODEL_FAIL", "mxm_ep_create", "active port"},
		{"MXM_TLS", "pigeon", "mxm_config_read_opts: MXM: invalid parameter"},
	} {
		t.Run(c.value, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			_, err := comm.Init(t.Context(), comm.WithFabric("mxm"))
			assert.ErrorContains(t, err, c.want)
			_, err = libmxm.Describe()
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestDescribe(t *testing.T) {
	t.Setenv("MXM_TLS", "rc,self")
	text, err := libmxm.Describe()
	require.NoError(t, err)
	assert.Regexp(t, `^MXM 3\.6.*, with self rc$`, text)
}

func TestPeersWithNoTransportInCommon(t *testing.T) {
	t.Setenv("MXM_TLS", "self")
	_, err := tryOpen(t, 2, nil)
	assert.ErrorContains(t, err, "connecting to rank 1: mxm_ep_connect: MXM: unreachable")
}

// An editor changes the address that a rank reads from the launcher.
type editor struct {
	fabric.Bootstrap
	edit func(parts [][]byte) [][]byte
}

func (e editor) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	value, err := e.Bootstrap.Get(ctx, rank, key)
	if err != nil || key != "mxm" {
		return value, err
	}
	parts, err := fields.Split(value, 0)
	return fields.Join(e.edit(parts)...), err
}

// MXM takes an address on trust, so it must not be given a doubtful one.
func TestDoubtfulAddress(t *testing.T) {
	for want, edit := range map[string]func([][]byte) [][]byte{
		"it has MXM 3.2":      func(parts [][]byte) [][]byte { return slices.Replace(parts, 0, 1, []byte("3.2")) },
		"address is empty":    func(parts [][]byte) [][]byte { return slices.Replace(parts, 1, 2, nil) },
		"not two bytes":       func(parts [][]byte) [][]byte { return slices.Replace(parts, 3, 4, nil) },
		"reading its address": func(parts [][]byte) [][]byte { return parts[:4] },
	} {
		_, err := tryOpen(t, 1, func(cfg *fabric.Config) { cfg.Bootstrap = editor{cfg.Bootstrap, edit} })
		assert.ErrorContains(t, err, want)
	}
}

// A laggard is slow to read addresses, and counts its fences.
type laggard struct {
	fabric.Bootstrap
	delay  time.Duration
	fences int
}

func (l *laggard) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	time.Sleep(l.delay)
	return l.Bootstrap.Get(ctx, rank, key)
}

func (l *laggard) Barrier(ctx context.Context) error {
	l.fences++
	return l.Bootstrap.Barrier(ctx)
}

// The model aborts a rank that is sent a message before it has connected to the sender.
func TestOneFenceAndNoMessageComesEarly(t *testing.T) {
	const ranks, slow = 5, 0
	if !proctest.IsRank() {
		proctest.Run(t, ranks)
		return
	}
	s, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	cfg, store := configOf(s), &laggard{Bootstrap: s}
	cfg.Bootstrap = store
	if cfg.Rank == slow {
		store.delay = 50 * time.Millisecond
	}
	f, err := mxm.Open(t.Context(), cfg)
	require.NoError(t, err)
	assert.Equal(t, 1, store.fences)

	j := job{f}
	j.succeed(t, start(f.Send, peer(slow), nil))
	for source := 0; source < ranks && cfg.Rank == slow; source++ {
		j.succeed(t, start(f.Recv, peer(source), nil))
	}
	require.NoError(t, f.Close(t.Context()))
	require.NoError(t, s.Close(t.Context()))
}

func TestSignalsStayGos(t *testing.T) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	openJob(t, 2, nil)

	var nowhere *int
	assert.Panics(t, func() { *nowhere = 1 })
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
	<-hangups
}
