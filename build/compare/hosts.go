package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// compareOnHosts runs the rows of -hosts on a network of its own.
func compareOnHosts(ctx context.Context, dir string, rows []row, opt options, out, progress io.Writer) error {
	placements := placementsOf(rows)
	hosts := 0
	for _, p := range placements {
		hosts = max(hosts, p.hosts)
	}
	n, err := newNetwork(ctx, hosts)
	if err != nil {
		return err
	}
	defer n.close()

	var peers []hanPeer
	if !opt.alone {
		peers, err = buildHanPeers(ctx, dir, n, opt.prefixes)
		if err != nil {
			return err
		}
	}
	ours, err := buildWeft(ctx, dir)
	if err != nil {
		return err
	}
	all := []contestant{{"Weft", []setup{hostedWeft{ours, n}}}}
	var notes []string
	for _, p := range peers {
		all = append(all, contestant{p.name(), []setup{p}})
		for _, where := range placements {
			note, err := p.checkHan(ctx, where)
			if err != nil {
				return err
			}
			notes = append(notes, note)
		}
	}
	goodput, err := n.goodput(ctx)
	if err != nil {
		return err
	}
	res, err := runRounds(ctx, all, rows, opt, progress)
	if err != nil {
		return err
	}

	linked := linkResults{res, goodput}
	linked.write(out)
	fmt.Fprintf(out, "\nEach link has %q in both directions, and one stream of TCP %s got %.0f Mb/s.\n", shaping, congestionControl, goodput*8/1e6)
	for _, note := range notes {
		fmt.Fprintln(out, note)
	}
	return opt.finish(out, linked.plot)
}

// hostedWeft runs weft bench on a network's hosts.
type hostedWeft struct {
	weft
	network *network
}

// measure has weft run start every rank, and each then enters its host.
func (w hostedWeft) measure(ctx context.Context, rows []row, each time.Duration) ([]sample, error) {
	j := rows[0].job
	enter := w.network.dispatch(fmt.Sprintf("%s$((PMI_RANK / %d))", hostPrefix, j.placement.perHost), `"$@"`)
	run := []string{string(w.weft), "run", "-n", strconv.Itoa(j.ranks), "/bin/sh", "-c", enter, "sh"}
	return launch(ctx, rows, each, nil, slices.Concat(run, w.bench(rows, each), []string{"-separate"}))
}

// buildHanPeers returns the peers that are Open MPI 5 or later.
func buildHanPeers(ctx context.Context, dir string, n *network, prefixes []string) ([]hanPeer, error) {
	peers, err := buildPeers(ctx, dir, prefixes)
	if err != nil {
		return nil, err
	}
	agent := filepath.Join(dir, "agent")
	script := "#!/bin/sh\nhost=$1\nshift\n" + n.dispatch("$host", `sh -c "$*"`)
	if err := os.WriteFile(agent, []byte(script), 0o777); err != nil {
		return nil, err
	}
	var all []hanPeer
	for _, p := range peers {
		if p.hasPRRTE() {
			all = append(all, hanPeer{p, n, agent})
		}
	}
	if all == nil {
		return nil, errors.New("-hosts needs Open MPI 5 or later: name one with -peer, or add -alone")
	}
	return all, nil
}
