package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed twin
var twinSources embed.FS

// A peer is an MPI library, and the twin built with it.
type peer struct {
	library string // "Open MPI" or "MPICH"
	version string
	ucx     bool // it is Open MPI 5 or later, and can run over UCX
	mpirun  string
	twin    string
}

// buildPeers returns Debian's Open MPI, if it is there, and the MPI under each
// prefix.
func buildPeers(ctx context.Context, dir string, prefixes []string) ([]peer, error) {
	source := filepath.Join(dir, "twin", "twin.c")
	if err := os.CopyFS(dir, twinSources); err != nil {
		return nil, err
	}
	var installs []func(tool string) string
	if _, err := exec.LookPath("mpicc.openmpi"); err == nil {
		installs = append(installs, func(tool string) string { return tool + ".openmpi" })
	}
	for _, prefix := range prefixes {
		installs = append(installs, func(tool string) string { return filepath.Join(prefix, "bin", tool) })
	}
	if installs == nil {
		return nil, errors.New("no MPI to compare with: install Debian's openmpi-bin and libopenmpi-dev, or name one with -peer")
	}

	// A relocatable install names a compiler that may not have come with it.
	var env []string
	for _, name := range []string{"OMPI_CC", "MPICH_CC"} {
		env = append(env, name+"="+cmp.Or(os.Getenv(name), "gcc"))
	}
	var peers []peer
	for i, path := range installs {
		p := peer{mpirun: path("mpirun"), twin: filepath.Join(dir, "twin"+strconv.Itoa(i))}
		if err := p.identify(ctx, path("ompi_info")); err != nil {
			return nil, err
		}
		if _, err := output(ctx, env, path("mpicc"), "-O2", "-o", p.twin, source); err != nil {
			return nil, err
		}
		peers = append(peers, p)
	}
	return peers, nil
}

var banner = regexp.MustCompile(`(Open MPI|OpenRTE|HYDRA)\D*(\d[\d.]*)`)

func (p *peer) identify(ctx context.Context, ompiInfo string) error {
	out, err := output(ctx, nil, p.mpirun, "--version")
	if err != nil {
		return err
	}
	m := banner.FindStringSubmatch(string(out))
	if m == nil {
		return fmt.Errorf("%s is neither Open MPI's nor MPICH's; it says:\n%s", p.mpirun, out)
	}
	p.library, p.version = "Open MPI", m[2]
	if m[1] == "HYDRA" {
		p.library = "MPICH"
	}
	if p.hasPRRTE() {
		out, err = output(ctx, nil, ompiInfo, "--parsable")
		p.ucx = bytes.Contains(out, []byte("mca:pml:ucx:"))
	}
	return err
}

// hasPRRTE reports whether the launcher is that of Open MPI 5 and later.
func (p peer) hasPRRTE() bool {
	major, _, _ := strings.Cut(p.version, ".")
	n, _ := strconv.Atoi(major)
	return p.library == "Open MPI" && n >= 5
}

func (p peer) name() string {
	if p.ucx {
		return p.library + " " + p.version + " + UCX"
	}
	return p.library + " " + p.version
}

// oversubscribe has Open MPI run more ranks than there are cores.
const oversubscribe = "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1"

// allowRoot is the environment in which Open MPI runs as root.
var allowRoot = []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}

// A setup is one way to have mpirun start a job.
type setup struct{ env, args []string }

// setups returns the fastest known ways for the peer to run a job. They all
// keep to the loopback interface.
func (p peer) setups(j job) []setup {
	if j.alone {
		return nil
	}
	if p.library == "MPICH" {
		if j.fabric != "shm" {
			return nil // how to force TCP depends on how it was built
		}
		return []setup{{[]string{"UCX_NET_DEVICES=lo"}, []string{"-hosts", "127.0.0.1", "-iface", "lo"}}}
	}

	common, sm := "--mca oob_tcp_if_include lo", "vader"
	if p.hasPRRTE() {
		common, sm = "--prtemca prte_if_include lo", "sm"
	}
	common += " --mca btl_tcp_if_include lo"
	if j.ranks > runtime.NumCPU() {
		common += " " + oversubscribe
	}
	with := func(args string, env ...string) setup {
		env = slices.Concat(env, allowRoot, []string{"UCX_NET_DEVICES=lo"})
		return setup{env, strings.Fields(common + " " + args)}
	}
	const ucx = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"
	tcp := with("--mca pml ob1 --mca btl self,tcp")
	switch {
	case j.fabric == "shm" && p.ucx:
		return []setup{with(ucx+" --mca osc sm", "UCX_TLS=self,sm")}
	case j.fabric == "shm":
		return []setup{with("--mca pml ob1 --mca btl self," + sm + " --mca osc sm")}
	case p.ucx:
		return []setup{tcp, with(ucx, "UCX_TLS=self,tcp")}
	default:
		return []setup{tcp}
	}
}

// twinArguments asks the twin for the rows' figures.
func twinArguments(rows []row, each time.Duration) []string {
	args := []string{fmt.Sprint(each.Seconds())}
	for _, r := range rows {
		args = append(args, r.benchmark, strconv.Itoa(r.bytes))
	}
	return args
}

// measure gives each row the best figure of any setup.
func (p peer) measure(ctx context.Context, rows []row, each time.Duration) ([]float64, error) {
	program := append([]string{"-n", strconv.Itoa(rows[0].ranks), p.twin}, twinArguments(rows, each)...)
	var best []float64
	for _, s := range p.setups(rows[0].job) {
		figures, err := launch(ctx, rows, each, s.env, slices.Concat([]string{p.mpirun}, s.args, program))
		if err != nil {
			return nil, err
		}
		for i, v := range best {
			figures[i] = rows[i].target.better(figures[i], v)
		}
		best = figures
	}
	return best, nil
}
