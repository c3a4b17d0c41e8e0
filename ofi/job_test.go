//go:build ofi && linux && cgo

package ofi_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/linked"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ofi"
)

func runPair(t *testing.T, body comm.Body, opts ...comm.Option) error {
	return comm.Local(t.Context(), 2, body, append([]comm.Option{comm.WithOpener(ofi.Open)}, opts...)...)
}

// describe returns what "weft info" says of the library.
func describe(t *testing.T) string {
	text, err := linked.Libraries["ofi"]()
	require.NoError(t, err)
	return text
}

func onTCP(t *testing.T) bool { return strings.Contains(describe(t), "provider tcp") }

// exchange sends the other rank of a pair one buffer several times, and checks what comes back.
func exchange(ctx context.Context, world *comm.Team, size, times int) error {
	peer := 1 - world.Rank()
	out, in := make([]byte, size), make([]byte, size)
	for round := range times {
		for i := range out {
			out[i] = byte(round + i/251)
		}
		if _, err := comm.Sendrecv(ctx, world, out, peer, 0, in, peer, 0); err != nil {
			return err
		}
		if !bytes.Equal(in, out) {
			return fmt.Errorf("round %d has brought the wrong bytes", round)
		}
	}
	return nil
}

// statsOf runs body on a pair, and returns the counters of rank 0.
func statsOf(t *testing.T, body comm.Body) fabric.Stats {
	var first fabric.Fabric
	open := func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		f, err := ofi.Open(ctx, cfg)
		if cfg.Rank == 0 {
			first = f
		}
		return f, err
	}
	require.NoError(t, runPair(t, body, comm.WithOpener(open)))
	return first.Stats()
}

func TestInfoNamesTheVersionProviderAndDomain(t *testing.T) {
	assert.Regexp(t, `^libfabric \d+\.\d+, provider \S+, domain \S+$`, describe(t))
}

func TestRanksOfAHostUseSharedMemoryUnlessItIsOff(t *testing.T) {
	for shm, want := range map[string]string{"0": "ofi", "1": "shm"} {
		t.Setenv("WEFT_SHM", shm)
		stats := statsOf(t, func(ctx context.Context, world *comm.Team) error { return exchange(ctx, world, 8, 1) })
		require.NotEmpty(t, stats.Sent)
		for _, sent := range stats.Sent {
			assert.Equal(t, want, sent.Link)
		}
	}
}

func TestRegistrationsAreReusedOnAnAdapter(t *testing.T) {
	t.Setenv("WEFT_SHM", "0")
	const times = 5
	got := statsOf(t, func(ctx context.Context, world *comm.Team) error { return exchange(ctx, world, 1<<20, times) }).Registrations
	if onTCP(t) {
		assert.Zero(t, got)
	} else {
		assert.Equal(t, fabric.Registrations{Made: 2, Reused: 2 * (times - 1)}, got)
	}
}

// The library reads FI_PROVIDER once, so each case has processes of its own.
func TestProviderSetting(t *testing.T) {
	if os.Getenv(modelVariable) != "" {
		t.Skip("the model is offered whatever FI_PROVIDER says")
	}
	for _, c := range []struct{ filter, complaint string }{
		{"tcp", ""},
		{"nonesuch,tcp", "found no adapter"},
		{"nonesuch", "FI_PROVIDER=nonesuch leaves no provider"},
		{"shm", "FI_PROVIDER=shm leaves no provider"},
	} {
		t.Run(c.filter, func(t *testing.T) {
			if proctest.IsRank() {
				job, err := comm.Init(t.Context(), comm.WithFabric("ofi"))
				require.NoError(t, err)
				require.NoError(t, job.Close(t.Context()))
				return
			}
			r := proctest.Try(t, 2, proctest.Options{Env: []string{"FI_PROVIDER=" + c.filter, "WEFT_SHM=0"}})
			assert.Equal(t, strings.Contains(c.filter, "tcp"), r.Status == 0, r)
			assert.Contains(t, r.Stdout+r.Stderr, c.complaint)
			if c.complaint == "" {
				assert.Empty(t, r.Stderr)
			}
		})
	}
}

// An editor changes the address that a rank publishes.
type editor struct {
	fabric.Bootstrap
	edit func(address []byte)
}

func (e editor) Put(ctx context.Context, key string, value []byte) error {
	if key == "ofi" {
		e.edit(value)
	}
	return e.Bootstrap.Put(ctx, key, value)
}

// editAddresses has each rank publish an edited address. provider is where that name starts in it.
func editAddresses(name string, edit func(rank int, address []byte, provider int)) comm.Option {
	return comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		rank := cfg.Rank
		cfg.Bootstrap = editor{cfg.Bootstrap, func(address []byte) { edit(rank, address, bytes.Index(address, []byte(name))) }}
		return ofi.Open(ctx, cfg)
	})
}

func providerName(t *testing.T) string {
	return strings.TrimSuffix(strings.Fields(describe(t))[3], ",")
}

func TestRanksOnDifferentProvidersDoNotStart(t *testing.T) {
	name := providerName(t)
	err := runPair(t, func(context.Context, *comm.Team) error { return nil },
		editAddresses(name, func(rank int, address []byte, provider int) { address[provider] += byte(rank) }))
	assert.ErrorContains(t, err, fmt.Sprintf("its libfabric provider is %c%s, and this rank's is %s", name[0]+1, name[1:], name))
}

type writerFunc func(line []byte)

func (f writerFunc) Write(line []byte) (int, error) {
	f(line)
	return len(line), nil
}

// The ranks send to the right endpoint with the wrong token, as those of another job would. The token
// follows the provider's name and a length.
func TestFramesOfAnotherJobAreDropped(t *testing.T) {
	t.Setenv("WEFT_SHM", "0")
	dropped, errDropped := make(chan struct{}), errors.New("dropped")
	noteDrop := sync.OnceFunc(func() { close(dropped) })
	logger := slog.New(slog.NewTextHandler(writerFunc(func(line []byte) {
		if bytes.Contains(line, []byte("not from this job")) {
			noteDrop()
		}
	}), nil))
	name := providerName(t)
	err := runPair(t, func(ctx context.Context, world *comm.Team) error {
		if world.Rank() == 0 {
			comm.Isend(world, []byte{1}, 1, 0)
			<-ctx.Done()
			return nil
		}
		select {
		case <-dropped:
			return errDropped
		case <-comm.Irecv(world, make([]byte, 1), comm.AnySource, 0).Done():
			return errors.New("the message was received")
		}
	}, comm.WithLogger(logger), editAddresses(name, func(_ int, address []byte, provider int) { address[provider+len(name)+1]++ }))
	assert.ErrorIs(t, err, errDropped)
}
