package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

//go:embed twin
var twinSources embed.FS

// A peer is an MPI library, and the twin built with it.
type peer struct {
	library string // "Open MPI" or "MPICH"
	version string
	info    string // what ompi_info says, if it is Open MPI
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
		debian := map[string]string{"mpicc": "mpicc.openmpi", "mpirun": "mpirun.openmpi", "ompi_info": "ompi_info"}
		installs = append(installs, func(tool string) string { return debian[tool] })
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
	if p.library == "Open MPI" {
		out, err = output(ctx, nil, ompiInfo, "--parsable")
		p.info = string(out)
	}
	return err
}

// hasPRRTE reports whether the launcher is that of Open MPI 5 and later.
func (p peer) hasPRRTE() bool {
	major, _, _ := strings.Cut(p.version, ".")
	n, _ := strconv.Atoi(major)
	return p.library == "Open MPI" && n >= 5
}

// has reports whether the peer has a component of Open MPI's, such as "pml:ucx".
func (p peer) has(component string) bool { return strings.Contains(p.info, "mca:"+component+":") }

// ucx reports whether the peer is Open MPI 5 or later, and can run over UCX.
func (p peer) ucx() bool { return p.hasPRRTE() && p.has("pml:ucx") }

func (p peer) name() string {
	if p.ucx() {
		return p.library + " " + p.version + " + UCX"
	}
	return p.library + " " + p.version
}
