package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A hanPeer is Open MPI 5 on a network's hosts, with han, its collectives of two levels.
type hanPeer struct {
	peer
	network *network
	agent   string // stands in for ssh
}

func (p hanPeer) name() string { return p.library + " " + p.version + " + han" }

// env keeps Open MPI's session files in the directory that is removed at the end.
func (p hanPeer) env() []string {
	return slices.Concat(allowRoot, []string{"TMPDIR=" + filepath.Dir(p.twin)})
}

// command returns the command line that starts the twin, up to its arguments.
func (p hanPeer) command(where placement, flags ...string) []string {
	var slots []string
	for i := range where.hosts {
		slots = append(slots, fmt.Sprintf("%s:%d", hostName(i), where.perHost))
	}
	return p.network.hosts[0].command(slices.Concat(
		[]string{p.mpirun, "--prtemca", "plm_ssh_agent", p.agent, "--prtemca", "prte_if_include", subnet},
		[]string{"--host", strings.Join(slots, ","), "-n", strconv.Itoa(where.hosts * where.perHost), "--map-by", "slot"},
		strings.Fields(oversubscribe),
		strings.Fields("--mca pml ob1 --mca btl self,sm,tcp --mca btl_tcp_if_include "+subnet),
		strings.Fields("--mca coll_han_priority 100"),
		flags,
		[]string{p.twin, "-separate"},
	)...)
}

func (hanPeer) runs(row) bool { return true }

func (p hanPeer) measure(ctx context.Context, rows []row, each time.Duration) ([]sample, error) {
	return launch(ctx, rows, each, p.env(), slices.Concat(p.command(rows[0].placement), twinArguments(rows, each)))
}

// checkHan runs each short collective with Open MPI's verbose output on, and
// returns a sentence that says which of them han ran. It fails if han ran none.
func (p hanPeer) checkHan(ctx context.Context, where placement) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	rows := slices.DeleteFunc(acrossHosts([]placement{where}), func(r row) bool { return r.bytes == large })
	verbose := p.command(where, "--mca", "coll_base_verbose", "10", "--output", "merge-stderr-to-stdout")
	log, err := output(ctx, p.env(), slices.Concat(verbose, twinArguments(rows, 0))...)
	if err != nil {
		return "", err
	}
	names := ranByHan(log)
	if names == nil {
		return "", fmt.Errorf("%s: its verbose output shows no collective that han ran on %v", p.name(), where)
	}
	return fmt.Sprintf("On %v, the verbose output of %s %s shows han running %s.", where, p.library, p.version, strings.Join(names, ", ")), nil
}

// hanCall matches what han logs as it starts a collective.
var hanCall = regexp.MustCompile(`coll:han:get_algorithm (\w+) size:`)

// ranByHan returns the sorted names of the collectives that han ran.
func ranByHan(log []byte) []string {
	var names []string
	for _, m := range hanCall.FindAllSubmatch(log, -1) {
		names = append(names, string(m[1]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
