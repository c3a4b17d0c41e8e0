// Package settings reads the WEFT_* environment variables. Each is one row of
// one table. It imports only the standard library.
package settings

import (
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
	Stall          time.Duration // zero for never
	Log            slog.Level
	Spin           time.Duration
	UnmatchedLimit int
	BufferedLimit  int
	ScratchSize    int // -1 to choose by team size
	CrossCopy      bool
	ConnectTimeout time.Duration
	PeerTimeout    time.Duration
	Interfaces     []Interface // in order of preference; empty for all
	Ports          PortRange   // zero for any port

	// These describe a job that has no launcher.
	Addr         string // host and port
	Rank         int    // -1 if it is not set
	Size         int    // zero if it is not set
	Secret       string
	SecretFile   string
	StartTimeout time.Duration
}

// A setting is one row of the table.
type setting struct {
	name string
	def  string // parsed like a user's value, unless it is a description
	help string

	// described marks a default that is no value, but says how one is chosen.
	described bool
	// hidden marks a value that is never shown. Its parser must not fail.
	hidden bool

	parse func(text string) error
}

// table returns every setting, with parsers that store into s.
func table(s *Settings) []setting {
	return []setting{
		{
			name: "WEFT_FABRIC", def: "first compiled in", described: true,
			help:  "the fabric to use: " + oneOf(fabrics),
			parse: into(&s.Fabric, ParseFabric),
		},
		{
			name: "WEFT_CHECK", def: "off",
			help:  "check that members agree on each collective",
			parse: into(&s.Check, parseBool),
		},
		{
			name: "WEFT_SYNC_SENDS", def: "off",
			help:  "make every standard send wait for its receive",
			parse: into(&s.SyncSends, parseBool),
		},
		{
			name: "WEFT_STALL", def: "1m",
			help:  "log a rank that has waited this long with nothing happening; 0 for never",
			parse: into(&s.Stall, ParseDuration),
		},
		{
			name: "WEFT_LOG", def: "warn",
			help:  "the least severe level to log: " + oneOf(levels),
			parse: into(&s.Log, parseLevel),
		},
		{
			name: "WEFT_SPIN", def: "500us",
			help:  "how long a waiting call polls before it sleeps",
			parse: into(&s.Spin, ParseDuration),
		},
		{
			name: "WEFT_UNMATCHED_LIMIT", def: "64MiB",
			help:  "memory for messages that arrive before their receive",
			parse: into(&s.UnmatchedLimit, ParseSize),
		},
		{
			name: "WEFT_BUFFERED_LIMIT", def: "128MiB",
			help:  "memory for the copies held for Buffered sends",
			parse: into(&s.BufferedLimit, ParseSize),
		},
		{
			name: "WEFT_SCRATCH_SIZE", def: "by team size", described: true,
			help:  "cap on a team's collective workspace",
			parse: into(&s.ScratchSize, ParseSize),
		},
		{
			name: "WEFT_CROSS_COPY", def: "on",
			help:  "let shm copy large messages straight between processes",
			parse: into(&s.CrossCopy, parseBool),
		},
		{
			name: "WEFT_CONNECT_TIMEOUT", def: "30s",
			help:  "how long reaching a peer's port, or waiting for a free descriptor, may take",
			parse: into(&s.ConnectTimeout, parsePositiveDuration),
		},
		{
			name: "WEFT_PEER_TIMEOUT", def: "1m",
			help:  "how long another host may be silent before its ranks count as dead",
			parse: into(&s.PeerTimeout, parsePositiveDuration),
		},
		{
			name: "WEFT_IFACE", def: "all", described: true,
			help:  "interface names or CIDR ranges for tcp between hosts, best first",
			parse: into(&s.Interfaces, parseInterfaces),
		},
		{
			name: "WEFT_PORTS", def: "any", described: true,
			help:  "the ports that tcp may listen on, such as 50000-50099",
			parse: into(&s.Ports, parsePorts),
		},
		{
			name: "WEFT_ADDR", def: "none", described: true,
			help:  "host:port at which ranks with no launcher meet; rank 0 listens",
			parse: into(&s.Addr, parseAddr),
		},
		{
			name: "WEFT_RANK", def: "the launcher's", described: true,
			help:  "this process's rank, with WEFT_ADDR",
			parse: into(&s.Rank, atLeast(0)),
		},
		{
			name: "WEFT_SIZE", def: "the launcher's", described: true,
			help:  "the number of ranks, with WEFT_ADDR",
			parse: into(&s.Size, atLeast(1)),
		},
		{
			name: "WEFT_SECRET", def: "none", described: true, hidden: true,
			help:  "the text that admits a rank at WEFT_ADDR",
			parse: into(&s.Secret, verbatim),
		},
		{
			name: "WEFT_SECRET_FILE", def: "none", described: true,
			help:  "a file that holds it instead",
			parse: into(&s.SecretFile, verbatim),
		},
		{
			name: "WEFT_START_TIMEOUT", def: "2m",
			help:  "how long a rank waits at WEFT_ADDR for the others",
			parse: into(&s.StartTimeout, parsePositiveDuration),
		},
	}
}

// into makes a parser store its result, and leave the field alone on an error.
func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		v, err := parse(text)
		if err == nil {
			*field = v
		}
		return err
	}
}

// value returns what the user set, or the empty string.
func (r setting) value() string { return strings.TrimSpace(os.Getenv(r.name)) }

// Given reports whether the user has set a variable.
func Given(name string) bool { return setting{name: name}.value() != "" }

// Default returns the settings of an empty environment.
func Default() Settings {
	s := Settings{ScratchSize: -1, Rank: -1}
	for _, r := range table(&s) {
		if r.described {
			continue
		}
		if err := r.parse(r.def); err != nil {
			panic(fmt.Sprintf("settings: the default of %s: %v", r.name, err))
		}
	}
	return s
}

// Load reads the environment. The error names every variable with a bad value,
// and those keep their defaults.
func Load() (Settings, error) {
	s := Default()
	var errs []error
	for _, r := range table(&s) {
		if v := r.value(); v != "" {
			if err := r.parse(v); err != nil {
				errs = append(errs, fmt.Errorf("%s=%q: %w", r.name, v, err))
			}
		}
	}
	return s, errors.Join(errs...)
}

// A Row describes one setting to a reader.
type Row struct {
	Name    string
	Default string
	Value   string // as the user wrote it, unless it is a secret; or else Default
	Help    string
	Set     bool
}

// Rows describes every setting. It does not check the values; [Load] does.
func Rows() []Row {
	var rows []Row
	for _, r := range table(new(Settings)) {
		row := Row{Name: r.name, Default: r.def, Value: r.def, Help: r.help}
		if v := r.value(); v != "" {
			row.Value, row.Set = v, true
			if r.hidden {
				row.Value = "(hidden)"
			}
		}
		rows = append(rows, row)
	}
	return rows
}
