package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm/internal/am"
	"github.com/weft-hpc/weft/fabric/comm/internal/collective"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/fabric/comm/internal/diag"
	"github.com/weft-hpc/weft/fabric/comm/internal/errs"
	"github.com/weft-hpc/weft/fabric/comm/internal/recovery"
	"github.com/weft-hpc/weft/fabric/comm/internal/rma"
	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/oob"
	"github.com/weft-hpc/weft/internal/settings"
)

// An Option configures a job. It overrides the WEFT_* settings.
type Option func(*jobConfig)

// WithFabric chooses the fabric by name, as WEFT_FABRIC does:
//
//   - "loopback": ranks in one process;
//   - "shm": shared memory on one host;
//   - "tcp";
//   - "fallback": shm within a host and tcp between hosts;
//   - "ucx", "ugni", "ofi", "mxm": a vendor's library, built in by the tag of that name.
//
// A fabric that cannot start is an error, never a change to another.
func WithFabric(name string) Option {
	return func(c *jobConfig) { c.core.FabricName = name }
}

// WithOpener runs the job on a fabric of your own. The Opener is told the name
// given to [WithFabric], if any. With WEFT_ENCRYPT=1 the fabric is refused, unless it wraps
// one of package fallback's, which is opened with the Opener's context and keeps its name.
func WithOpener(open fabric.Opener) Option {
	return func(c *jobConfig) { c.core.OpenFabric, c.hasOpener = open, true }
}

// WithLogger sends the job's warnings and debugging output to a logger, rather
// than to standard error at the level WEFT_LOG. Its handler must not call this
// package.
func WithLogger(logger *slog.Logger) Option {
	return func(c *jobConfig) { c.core.Logger = logger }
}

// WithHosts has each rank of [Local] act as if it were on the host with this number, so that a test
// covers what a cluster would run. [Team.SplitHost] divides by those hosts, and collectives take
// the same algorithms as there, shared memory included. [Init] refuses it with [ErrInvalid].
func WithHosts(hostOfRank []int) Option {
	return func(c *jobConfig) { c.core.Hosts = append([]int{}, hostOfRank...) }
}

// WithAllgather has [Init] join through the caller's own collective, such as MPI_Allgatherv on any
// communicator. That is the way to use Weft beside an MPI library: Init then leaves the launcher's
// connection and variables alone. The job has size ranks, of which the caller is rank.
//
// Allgather returns what each rank has passed as mine, in the order of ranks. Those differ in
// length, and none is empty. Init calls it a few times, equally often on every rank, on Init's own
// goroutine and never afterwards. If Init fails on one rank after its first call, it fails on all.
// To tell them, it calls allgather once more, even if the context has ended.
//
// A process may be in any number of such jobs. [Local] refuses the option with [ErrInvalid].
func WithAllgather(rank, size int, allgather func(ctx context.Context, mine []byte) ([][]byte, error)) Option {
	return func(c *jobConfig) { c.allgather = &bootstrap.Allgather{Rank: rank, Size: size, Call: allgather} }
}

type jobConfig struct {
	core      core.Config
	hasOpener bool
	allgather *bootstrap.Allgather // nil to join through the launcher

	// lateBarriers says that the fabric may use the Bootstrap's barrier after it has opened.
	lateBarriers bool
}

// assembly is the one place where the features are plugged into the core.
var assembly = core.Config{
	Features:       []func(*core.Job){collective.InstallLocked, recovery.InstallLocked, am.InstallLocked, rma.InstallLocked, diag.InstallLocked},
	CloseHandshake: collective.CloseHandshakeLocked,
	Explain:        diag.ExplainLocked,
	InFlightError:  func(r *core.Request, err error) error { return &InFlightError{(*Request)(r), err} },
}

// configure reads the settings and options. With no choice of fabric it takes
// the one named by default, or if that is empty the first that is built in.
func configure(opts []Option, byDefault string) (*jobConfig, error) {
	set, err := settings.Load()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	given := &jobConfig{core: assembly}
	for _, opt := range opts {
		if opt == nil {
			return nil, errs.Invalidf("an Option is nil")
		}
		opt(given)
	}
	c := &given.core
	c.Settings = set
	if c.Logger == nil {
		c.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: set.Log}))
	}
	if given.hasOpener {
		if c.OpenFabric == nil {
			return nil, errs.Invalidf("the Opener is nil")
		}
		if set.Encrypt {
			c.OpenFabric = requireEncryption(c.OpenFabric)
		}
		given.lateBarriers = true
		return given, nil
	}

	if c.FabricName != "" {
		c.Settings.Fabric, err = settings.ParseFabric(c.FabricName)
		if err != nil {
			return nil, fmt.Errorf("%w: fabric %q: %w", ErrInvalid, c.FabricName, err)
		}
	}
	chosen, err := backend.Choose(cmp.Or(c.Settings.Fabric, byDefault))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c.FabricName, c.OpenFabric = chosen.Name, chosen.Open
	given.lateBarriers = chosen.ClosesWithBarrier
	return given, nil
}

// requireEncryption refuses an outside fabric, unless that only wraps one of Weft's which
// encrypts. One with a name of its own may have another network beside that.
func requireEncryption(open fabric.Opener) fabric.Opener {
	return func(ctx context.Context, cfg fabric.Config) (fabric.Fabric, error) {
		ctx, attested := oob.WitnessEncryption(ctx)
		f, err := open(ctx, cfg)
		if err != nil || f == nil || attested() && backend.Encrypts(f.Info().Name) {
			return f, err
		}
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return nil, errors.Join(settings.ErrCannotEncrypt, f.Close(ended))
	}
}

// warnOfUnknownSettings names variables that look like settings and are not.
func warnOfUnknownSettings(logger *slog.Logger) {
	for _, warning := range settings.Unknown() {
		logger.Warn(warning)
	}
}
