//go:build mxm && linux && cgo

package mxm_test

import (
	"bytes"
	"context"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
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

// An editor changes what a rank reads from the launcher.
type editor struct {
	fabric.Bootstrap
	old, new string
}

func (e editor) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	value, err := e.Bootstrap.Get(ctx, rank, key)
	return bytes.Replace(value, []byte(e.old), []byte(e.new), 1), err
}

// MXM takes an address on trust, so it must not be given a doubtful one.
func TestDoubtfulAddress(t *testing.T) {
	for want, e := range map[string]editor{
		"it has MXM 3.2":      {old: "3.6", new: "3.2"},
		"reading its address": {old: "}}"},
		"address is empty":    {old: "Endpoints", new: "Other"},
	} {
		_, err := tryOpen(t, 1, func(cfg *fabric.Config) { e.Bootstrap, cfg.Bootstrap = cfg.Bootstrap, &e })
		assert.ErrorContains(t, err, want)
	}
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
