package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// oversubscribe has Open MPI run more ranks than there are cores.
const oversubscribe = "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1"

// allowRoot is the environment in which Open MPI runs as root.
var allowRoot = []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}

// An mpiSetup is one way to have a peer's mpirun start a job on this host.
type mpiSetup struct {
	peer
	fabric string
	env    []string
	args   string
	coll   *collComponent // in place of the default collectives, if not nil
}

// A collComponent is a set of Open MPI's collectives that it does not use unless asked.
type collComponent struct {
	name, args string
	benchmarks []string // those whose call it has
	spins      bool     // it never yields, and is ten times slower with more ranks than cores
}

var treeCollectives = []string{"barrier", "bcast", "reduce", "allreduce"}

// collComponents are those for shared memory. han is not one: it declines a job on one host.
var collComponents = []collComponent{
	{name: "sm", args: "--mca coll_sm_priority 100", benchmarks: treeCollectives, spins: true},
	{name: "xhc", args: "--mca coll_xhc_priority 100", benchmarks: treeCollectives},
	{
		name: "ucc", args: "--mca coll_ucc_enable 1 --mca coll_ucc_priority 100",
		benchmarks: slices.Concat(treeCollectives, []string{"iallreduce", "reducescatter", "gather", "scatter", "allgather", "alltoall"}),
	},
}

// setups returns the ways to run the peer, any of which may be the fastest for some row.
// They all keep to the loopback interface.
func (p peer) setups() []setup {
	if p.library == "MPICH" { // how to force TCP depends on how it was built
		return []setup{mpiSetup{p, "shm", []string{"UCX_NET_DEVICES=lo"}, "-hosts 127.0.0.1 -iface lo", nil}}
	}
	launcher, sm := "--mca oob_tcp_if_include lo", "vader"
	if p.hasPRRTE() {
		launcher, sm = "--prtemca prte_if_include lo", "sm"
	}
	with := func(fabric, args string, env ...string) mpiSetup {
		env = slices.Concat(env, allowRoot, []string{"UCX_NET_DEVICES=lo"})
		return mpiSetup{p, fabric, env, launcher + " --mca btl_tcp_if_include lo " + args, nil}
	}

	shm := with("shm", "--mca pml ob1 --mca btl self,"+sm+" --mca osc sm")
	all := []setup{shm, with("tcp", "--mca pml ob1 --mca btl self,tcp")}
	if p.ucx() {
		const ucx = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self"
		shm = with("shm", ucx+" --mca osc sm", "UCX_TLS=self,sm")
		all = append(all, shm, with("tcp", ucx, "UCX_TLS=self,tcp"))
	}
	for _, c := range collComponents {
		if p.has("coll:" + c.name) {
			shm.coll = &c
			all = append(all, shm)
		}
	}
	return all
}

func (s mpiSetup) runs(r row) bool {
	switch {
	case r.alone || r.fabric != s.fabric:
		return false
	case s.coll == nil:
		return true
	case r.timed, s.coll.spins && r.ranks > runtime.NumCPU():
		return false
	}
	return slices.Contains(s.coll.benchmarks, r.benchmark)
}

func (s mpiSetup) measure(ctx context.Context, rows []row, each time.Duration) ([]sample, error) {
	j, args := rows[0].job, s.args
	if s.coll != nil {
		args += " " + s.coll.args
	}
	if s.library == "Open MPI" && j.ranks > runtime.NumCPU() {
		args += " " + oversubscribe
	}
	program := []string{"-n", strconv.Itoa(j.ranks), s.twin}
	return launch(ctx, rows, each, s.env, slices.Concat([]string{s.mpirun}, strings.Fields(args), program, j.lineFlag(), twinArguments(rows, each)))
}

// twinArguments asks the twin for the rows' figures.
func twinArguments(rows []row, each time.Duration) []string {
	args := []string{fmt.Sprint(each.Seconds())}
	for _, r := range rows {
		args = append(args, r.benchmark, strconv.Itoa(r.bytes))
	}
	return args
}
