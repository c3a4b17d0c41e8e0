package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/build/internal/benchjson"
)

// A placement puts a job's ranks on hosts, in blocks.
type placement struct{ hosts, perHost int }

func (p placement) String() string { return fmt.Sprintf("%dx%d", p.hosts, p.perHost) }

// maxHosts is how many addresses the hosts' subnet has.
const maxHosts = 254

// parsePlacements reads a list such as "4x4,4x6".
func parsePlacements(list string) ([]placement, error) {
	var all []placement
	for text := range strings.SplitSeq(list, ",") {
		var p placement
		_, err := fmt.Sscanf(text, "%dx%d", &p.hosts, &p.perHost)
		switch {
		case err != nil || p.String() != text:
			return nil, fmt.Errorf("%q: want hosts and ranks on each, as in 4x6", text)
		case p.hosts < 2 || p.hosts > maxHosts || p.perHost < 2:
			return nil, fmt.Errorf("%q: want 2 to %d hosts, of at least 2 ranks", text, maxHosts)
		case slices.Contains(all, p):
			return nil, fmt.Errorf("%q is there twice", text)
		}
		all = append(all, p)
	}
	return all, nil
}

// The two sizes of a collective across hosts.
const short, large = 8, 4 * mib

// acrossHosts is every collective at both sizes, on each placement.
func acrossHosts(placements []placement) []row {
	benchmarks := []string{
		"bcast",
		"reduce", "reduce/int64",
		"allreduce", "allreduce/int64",
		"reducescatter", "reducescatter/int64",
		"gather", "scatter", "allgather", "alltoall",
	}
	var rows []row
	for _, p := range placements {
		j := job{placement: p, ranks: p.hosts * p.perHost}
		rows = append(rows, row{j, "barrier", "barrier", 0})
		for _, bytes := range []int{short, large} {
			for _, benchmark := range benchmarks {
				name := strings.ReplaceAll(benchmark, "/", " of ")
				rows = append(rows, row{j, name + ", " + benchjson.FormatSize(bytes), benchmark, bytes})
			}
		}
	}
	return rows
}

// placementsOf returns the placements of rows from acrossHosts, once each.
func placementsOf(rows []row) []placement {
	var placements []placement
	for _, r := range rows {
		placements = append(placements, r.placement)
	}
	return slices.Compact(placements)
}

// linkBytes is the least that the busiest host's link must carry in one direction
// during one call of a collective, whatever the algorithm.
func (r row) linkBytes() int {
	hosts, perHost := r.placement.hosts, r.placement.perHost
	block := 8 * max(1, r.bytes/8/r.ranks)
	remoteBlocks := block * (r.ranks - perHost) // those of the other hosts' ranks
	switch name, _, _ := strings.Cut(r.benchmark, "/"); name {
	case "bcast", "reduce":
		return r.bytes
	case "allreduce":
		// The vector crosses 2(hosts-1) times, and at best the links share that evenly.
		return 2 * r.bytes * (hosts - 1) / hosts
	case "reducescatter", "gather", "scatter", "allgather":
		return remoteBlocks
	case "alltoall":
		return perHost * remoteBlocks
	}
	return 0
}
