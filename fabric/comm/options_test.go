package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fallback"
	"github.com/weft-hpc/weft/internal/backend"
)

func fabricOfLocal(t *testing.T, opts ...comm.Option) (name string, err error) {
	err = comm.Local(t.Context(), 1, func(_ context.Context, world *comm.Team) error {
		name = world.Job().FabricName()
		return nil
	}, opts...)
	return name, err
}

func TestChoiceOfFabric(t *testing.T) {
	for _, c := range []struct{ variable, option, want string }{
		{"", "", "loopback"},
		{"tcp", "", "tcp"},
		{" TCP\r", "", "tcp"},
		{"tcp", "Loopback ", "loopback"},
		{"", "fallback", "fallback"},
	} {
		t.Setenv("WEFT_FABRIC", c.variable)
		name, err := fabricOfLocal(t, comm.WithFabric(c.option))
		require.NoError(t, err)
		require.Equal(t, c.want, name)
	}
}

func TestInitTakesTheFirstFabricThatIsBuilt(t *testing.T) {
	t.Setenv("WEFT_FABRIC", "")
	built := slices.DeleteFunc(backend.All(), func(b backend.Backend) bool { return !b.Built() })
	job, err := comm.Init(t.Context())
	require.NoError(t, err)
	require.Equal(t, built[0].Name, job.FabricName())
	require.NoError(t, job.Close(t.Context()))
}

func TestFabricThatIsNotThere(t *testing.T) {
	_, err := comm.Init(t.Context(), comm.WithFabric("infiniband"))
	require.ErrorIs(t, err, comm.ErrInvalid)
	require.ErrorContains(t, err, `"infiniband"`)
	require.ErrorContains(t, err, "loopback")
	for _, b := range backend.All() {
		if !b.Built() {
			_, err := comm.Init(t.Context(), comm.WithFabric(b.Name))
			require.ErrorContains(t, err, "-tags "+b.Name)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		"WEFT_FABRIC": "carrier pigeon", "WEFT_CHECK": "perhaps", "WEFT_LOG": "loud", "WEFT_SPIN": "-1s",
		"WEFT_UNMATCHED_LIMIT": "lots", "WEFT_BUFFERED_LIMIT": "-1", "WEFT_SCRATCH_SIZE": "99999999999T",
		"WEFT_CROSS_COPY": "2", "WEFT_CONNECT_TIMEOUT": "0",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			for _, err := range []error{secondResult(comm.Init(t.Context())), secondResult(fabricOfLocal(t))} {
				require.ErrorIs(t, err, comm.ErrInvalid)
				require.ErrorContains(t, err, fmt.Sprintf("%s=%q", name, value))
			}
		})
	}
}

func TestSmallestSettingsStillWork(t *testing.T) {
	for _, name := range []string{"WEFT_SPIN", "WEFT_UNMATCHED_LIMIT", "WEFT_CROSS_COPY"} {
		t.Setenv(name, "0")
	}
	everywhere(t, 2, exchangeEverySize)
}

// exchangeEverySize is a body for two ranks.
func exchangeEverySize(t testing.TB, ctx context.Context, world *comm.Team) {
	peer := 1 - world.Rank()
	for size := 1; size < 16<<20; size = 3*size + 1 {
		send := comm.Isend(world, noise(size, world.Rank()), peer, 0)
		recvNoise(t, ctx, world, peer, 0, size, peer)
		require.NoError(t, comm.WaitAll(ctx, send))
	}
}

// logInto returns an option that sends a job's warnings to text.
func logInto(text *strings.Builder) comm.Option {
	return comm.WithLogger(slog.New(slog.NewTextHandler(text, &slog.HandlerOptions{Level: slog.LevelWarn})))
}

func TestUnknownSettingGetsOneWarning(t *testing.T) {
	t.Setenv("WEFT_FABIRC", "tcp")
	var text strings.Builder
	runLocal(t, fabrics()[0], 3, func(testing.TB, context.Context, *comm.Team) {}, logInto(&text))
	require.Equal(t, 1, strings.Count(text.String(), "WEFT_FABIRC"))
	require.NoError(t, joinJob(t, fabrics()[0], logInto(&text)).Close(t.Context()))
	require.Equal(t, 2, strings.Count(text.String(), "did you mean WEFT_FABRIC?"))
}

func TestOpenerOfYourOwn(t *testing.T) {
	name, err := fabricOfLocal(t, comm.WithFabric("mine"), comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		assert.Equal(t, "mine", cfg.Name)
		cfg.Name = "tcp"
		return fallback.Open(ctx, cfg)
	}))
	require.NoError(t, err)
	require.Equal(t, "tcp", name)

	// The other ranks wait for this one in their own Opener.
	broken := errors.New("no such device")
	err = tryLocal(t, "loopback", 3, func(context.Context, *comm.Team) error { panic("the job has started") },
		comm.WithOpener(func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
			if cfg.Rank == 1 {
				return nil, broken
			}
			return fallback.Open(ctx, cfg)
		}))
	require.ErrorIs(t, err, broken)
	require.ErrorContains(t, err, "rank 1")

	require.ErrorIs(t, secondResult(fabricOfLocal(t, comm.WithOpener(nil))), comm.ErrInvalid)
	require.ErrorIs(t, secondResult(fabricOfLocal(t, nil)), comm.ErrInvalid)
}
