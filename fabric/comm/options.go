package comm

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/backend"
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
//   - "ucx", "ugni", "mxm": a vendor's library, built in by the tag of that name.
//
// A fabric that cannot start is an error, never a change to another.
func WithFabric(name string) Option {
	return func(c *jobConfig) { c.name = name }
}

// WithOpener runs the job on a fabric of your own. The Opener is told the name
// given to [WithFabric], if any.
func WithOpener(open fabric.Opener) Option {
	return func(c *jobConfig) { c.open, c.custom = open, true }
}

// WithLogger sends the job's warnings and debugging output to a logger, rather
// than to standard error at the level WEFT_LOG. Its handler must not call this
// package.
func WithLogger(logger *slog.Logger) Option {
	return func(c *jobConfig) { c.logger = logger }
}

type jobConfig struct {
	settings settings.Settings
	name     string
	open     fabric.Opener
	custom   bool
	logger   *slog.Logger
	exits    bool // the process ends with the job
}

// configure reads the settings and options. With no choice of fabric it takes
// the one named by default, or if that is empty the first that is built in.
func configure(opts []Option, byDefault string) (c jobConfig, err error) {
	if c.settings, err = settings.Load(); err != nil {
		return c, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	for _, opt := range opts {
		if opt == nil {
			return c, invalidf("an Option is nil")
		}
		opt(&c)
	}
	if c.logger == nil {
		c.logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: c.settings.Log}))
	}
	if c.custom {
		if c.open == nil {
			return c, invalidf("the Opener is nil")
		}
		return c, nil
	}

	if c.name != "" {
		name, err := settings.ParseFabric(c.name)
		if err != nil {
			return c, fmt.Errorf("%w: fabric %q: %w", ErrInvalid, c.name, err)
		}
		c.settings.Fabric = name
	}
	chosen, err := backend.Choose(cmp.Or(c.settings.Fabric, byDefault))
	if err != nil {
		return c, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c.name, c.open = chosen.Name, chosen.Open
	return c, nil
}

// warnOfUnknownSettings names variables that look like settings and are not.
func (c *jobConfig) warnOfUnknownSettings() {
	for _, warning := range settings.Unknown() {
		c.logger.Warn(warning)
	}
}
