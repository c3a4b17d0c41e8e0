package trace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/report/ranklist"
)

// OpenDirectory returns the files of the latest job that has written to a directory, in
// order of rank. The warnings say which files it has passed over, and which are missing.
func OpenDirectory(dir string) (sources []*Source, warnings []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	var all []*Source
	for _, entry := range entries {
		if !IsRankFile(entry.Name()) {
			continue
		}
		switch s, err := openFile(filepath.Join(dir, entry.Name())); {
		case errors.Is(err, errNoHeader): // its rank is named below, as a missing one
		case err != nil:
			return nil, nil, err
		default:
			all = append(all, s)
		}
	}
	if len(all) == 0 {
		return nil, nil, fmt.Errorf("%s has no trace; a job that runs with WEFT_TRACE set to it writes trace.RANK.jsonl there", dir)
	}
	slices.SortFunc(all, func(a, b *Source) int { return a.Rank - b.Rank })

	latest := slices.MaxFunc(all, func(a, b *Source) int { return a.Date.Compare(b.Date) })
	var present, stale []int
	for _, s := range all {
		switch {
		case s.Job != latest.Job:
			stale = append(stale, s.Rank)
		case s.Size != latest.Size:
			return nil, nil, fmt.Errorf("%s says that the job has %d ranks, and %s says %d", s.path, s.Size, latest.path, latest.Size)
		case len(sources) > 0 && sources[len(sources)-1].Rank == s.Rank:
			return nil, nil, fmt.Errorf("%s and %s are both of rank %d", sources[len(sources)-1].path, s.path, s.Rank)
		default:
			sources, present = append(sources, s), append(present, s.Rank)
		}
	}
	if len(stale) > 0 {
		warnings = append(warnings, fmt.Sprintf("merged the run of %s, and left out an earlier run's files for %v",
			latest.Date.Format(time.RFC3339), ranklist.Of(stale)))
	}
	if len(present) < latest.Size {
		warnings = append(warnings, fmt.Sprintf("the trace of %v is missing or empty; if the hosts do not share %s, copy their files there",
			ranklist.Of(present).Complement(latest.Size), dir))
	}
	return sources, warnings, nil
}
