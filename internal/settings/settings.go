// Package settings reads the WEFT_* environment variables. Each is one row of
// one table, from which "weft info" and the manual list them too.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"
)

// Settings holds the value of every variable. The table says what each means.
type Settings struct {
	Fabric         string // lower case; empty for the first that is compiled in
	Check          bool
	SyncSends      bool
	AnyOrder       bool
	Stall          time.Duration // zero for never
	Timeout        time.Duration // zero for never
	Trace          string        // a directory, or empty
	Profile        string        // likewise
	Log            slog.Level
	Spin           time.Duration
	UnmatchedLimit int
	BufferedLimit  int
	ScratchSize    int // -1 to choose by team size
	CrossCopy      bool
	CacheHints     bool
	Shm            bool
	RegCache       int
	ConnectTimeout time.Duration
	PeerTimeout    time.Duration
	Interfaces     []Interface // in order of preference; empty for all
	Ports          PortRange   // zero for any port
	Encrypt        bool

	// These describe a job that has no launcher.
	Addr         string // host and port
	Rank         int    // -1 if it is not set
	Size         int    // zero if it is not set
	Secret       string
	SecretFile   string
	StartTimeout time.Duration
	KeepGoing    bool
}

// ErrCannotEncrypt is the error of a fabric whose traffic is not Weft's to encrypt.
var ErrCannotEncrypt = errors.New("WEFT_ENCRYPT=1, and this fabric cannot encrypt; set WEFT_FABRIC=fallback, or unset WEFT_ENCRYPT")

// table returns every setting, with parsers that store into s. It gives s their defaults.
func table(s *Settings) []Row {
	*s = Settings{ScratchSize: -1, Rank: -1}
	return []Row{
		optional(&s.Fabric, ParseFabric, "WEFT_FABRIC", "first compiled in",
			"the fabric to use: "+oneOf(FabricNames)),
		withDefault(&s.Check, parseBool, "WEFT_CHECK", "off",
			"check that members agree on each collective"),
		withDefault(&s.SyncSends, parseBool, "WEFT_SYNC_SENDS", "off",
			"make every standard send wait for its receive"),
		withDefault(&s.AnyOrder, parseBool, "WEFT_ANY_ORDER", "off",
			"let every team's reductions combine each host's ranks first, so that their bits depend on the placement"),
		withDefault(&s.Stall, ParseDuration, "WEFT_STALL", "1m",
			"log a rank that has waited this long with nothing happening; 0 for never"),
		withDefault(&s.Timeout, ParseDuration, "WEFT_TIMEOUT", "0",
			"after this long, report what the ranks are doing and end the job with status 124; 0 for never"),
		optional(&s.Trace, verbatim, "WEFT_TRACE", "none",
			"a directory for each rank's timeline, which weft trace merges"),
		optional(&s.Profile, verbatim, "WEFT_PROFILE", "none",
			"a directory for each rank's CPU and heap profiles"),
		withDefault(&s.Log, parseLevel, "WEFT_LOG", "warn",
			"the least severe level to log: "+oneOf(levels)),
		withDefault(&s.Spin, ParseDuration, "WEFT_SPIN", "500us",
			"how long a waiting call polls before it sleeps"),
		withDefault(&s.UnmatchedLimit, ParseSize, "WEFT_UNMATCHED_LIMIT", "64MiB",
			"memory for messages that arrive before their receive"),
		withDefault(&s.BufferedLimit, ParseSize, "WEFT_BUFFERED_LIMIT", "128MiB",
			"memory for the copies held for Buffered sends"),
		optional(&s.ScratchSize, ParseSize, "WEFT_SCRATCH_SIZE", "by team size",
			"cap on a team's collective workspace"),
		withDefault(&s.CrossCopy, parseBool, "WEFT_CROSS_COPY", "on",
			"let shm copy large messages straight between processes"),
		withDefault(&s.CacheHints, parseBool, "WEFT_CACHE_HINTS", "on",
			"prefetch cache lines and use streaming stores, between ranks that share memory"),
		withDefault(&s.Shm, parseBool, "WEFT_SHM", "on",
			"let ranks of one host use Weft's shared memory beside a vendor's library, and for collectives on tcp"),
		withDefault(&s.RegCache, ParseSize, "WEFT_REG_CACHE", "1GiB",
			"memory that stays registered with an adapter between transfers"),
		withDefault(&s.ConnectTimeout, parsePositiveDuration, "WEFT_CONNECT_TIMEOUT", "30s",
			"how long reaching a peer's port, or waiting for a free descriptor, may take"),
		withDefault(&s.PeerTimeout, parsePositiveDuration, "WEFT_PEER_TIMEOUT", "1m",
			"how long another host may be silent before its ranks count as dead"),
		optional(&s.Interfaces, parseInterfaces, "WEFT_IFACE", "all",
			"interface names or CIDR ranges for tcp between hosts, best first"),
		optional(&s.Ports, parsePorts, "WEFT_PORTS", "any",
			"the ports that tcp may listen on, such as 50000-50099"),
		withDefault(&s.Encrypt, parseBool, "WEFT_ENCRYPT", "off",
			"use TLS on every TCP connection, and refuse a fabric that cannot"),
		optional(&s.Addr, parseAddr, "WEFT_ADDR", "none",
			"host:port at which ranks with no launcher meet; rank 0 listens"),
		optional(&s.Rank, atLeast(0), "WEFT_RANK", "the launcher's",
			"this process's rank, with WEFT_ADDR"),
		optional(&s.Size, atLeast(1), "WEFT_SIZE", "the launcher's",
			"the number of ranks, with WEFT_ADDR"),
		optional(&s.Secret, verbatim, secretVariable, "none",
			"the text that admits a rank at WEFT_ADDR"),
		optional(&s.SecretFile, verbatim, "WEFT_SECRET_FILE", "none",
			"a file that holds it instead"),
		withDefault(&s.StartTimeout, parsePositiveDuration, "WEFT_START_TIMEOUT", "2m",
			"how long a rank waits at WEFT_ADDR for the others"),
		withDefault(&s.KeepGoing, parseBool, "WEFT_KEEP_GOING", "off",
			"with WEFT_ADDR, let the other ranks run on when one is lost"),
	}
}

// secretVariable is the one setting whose value is never shown. Its parser cannot fail,
// so no error repeats the value either.
const secretVariable = "WEFT_SECRET"

// A Row describes one setting, with its value in the environment.
type Row struct {
	Name    string
	Default string
	Value   string // as the user wrote it, unless it is a secret; or else Default
	Help    string
	Set     bool

	parse func(text string) error // stores the value in its field of a Settings, unless it fails
}

// optional defines a setting whose default is no value. Unset says, for people, what
// happens without one.
func optional[T any](field *T, parse func(string) (T, error), name, unset, help string) Row {
	return Row{
		Name: name, Default: unset, Value: cmp.Or(lookup(name), unset), Help: help, Set: Given(name),
		parse: func(text string) error {
			v, err := parse(text)
			if err == nil {
				*field = v
			}
			return err
		},
	}
}

// withDefault defines a setting, and stores its default, which is written as a user would.
func withDefault[T any](field *T, parse func(string) (T, error), name, value, help string) Row {
	s := optional(field, parse, name, value, help)
	if err := s.parse(value); err != nil {
		panic(fmt.Sprintf("settings: the default of %s: %v", name, err))
	}
	return s
}

func lookup(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// Given reports whether the user has set a variable.
func Given(name string) bool { return lookup(name) != "" }

// Load reads the environment. The error names every variable with a bad value,
// and those keep their defaults.
func Load() (Settings, error) {
	var s Settings
	var errs []error
	for _, r := range table(&s) {
		if !r.Set {
			continue
		}
		if err := r.parse(r.Value); err != nil {
			errs = append(errs, fmt.Errorf("%s=%q: %w", r.Name, r.Value, err))
		}
	}
	return s, errors.Join(errs...)
}

// Rows describes every setting. It does not check the values; [Load] does.
func Rows() []Row {
	rows := table(new(Settings))
	for i, r := range rows {
		if r.Set && r.Name == secretVariable {
			rows[i].Value = "(hidden)"
		}
	}
	return rows
}
