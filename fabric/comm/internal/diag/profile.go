package diag

// WEFT_PROFILE.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"

	"github.com/weft-hpc/weft/fabric/comm/internal/core"
)

// profiles are those of one process. They are written only when they are complete, since
// "go tool pprof" cannot read the start of one.
type profiles struct {
	cpuPath, heapPath string
	cpu               *bytes.Buffer // nil if the program has the profiler
	logger            *slog.Logger
}

func profilePath(dir, kind string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("%s.%d.pprof", kind, rank))
}

// startProfiles starts those of a rank's process, if the user wants them.
func (w *Watch) startProfiles(j *core.Job) error {
	if j.Settings().Profile == "" {
		return nil
	}
	dir, err := filepath.Abs(j.Settings().Profile) // the program may change its directory
	rank := j.World().Rank()
	p := &profiles{profilePath(dir, "cpu", rank), profilePath(dir, "heap", rank), new(bytes.Buffer), j.Logger()}
	if err == nil {
		err = cmp.Or(makeRoom(p.cpuPath), makeRoom(p.heapPath))
	}
	if err != nil {
		return fmt.Errorf("WEFT_PROFILE: %w", err)
	}
	if w.local || rank == j.World().Size()-1 {
		beyond := profilePath(dir, "cpu", rank+1)
		if _, err := os.Stat(beyond); err == nil {
			p.logger.Warn("WEFT_PROFILE has files of an earlier job with more ranks; remove them before merging", "first", beyond)
		}
	}
	if err := pprof.StartCPUProfile(p.cpu); err != nil {
		p.logger.Warn("WEFT_PROFILE takes no CPU profile, since the program is taking its own")
		p.cpu = nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.profiles = p
	return nil
}

// makeRoom checks that a file can be written, and removes that of an earlier job.
func makeRoom(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(path, nil, 0o666); err != nil {
		return err
	}
	return os.Remove(path)
}

// stopProfiles returns once the profiles have been written, if there are any.
func (w *Watch) stopProfiles() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.profiles == nil {
		return
	}
	if err := w.profiles.write(); err != nil {
		w.profiles.logger.Error("cannot write the profiles of WEFT_PROFILE", "error", err)
	}
	w.profiles = nil
}

func (p *profiles) write() error {
	var cpuErr error
	if p.cpu != nil {
		pprof.StopCPUProfile()
		cpuErr = os.WriteFile(p.cpuPath, p.cpu.Bytes(), 0o666)
	}
	runtime.GC() // a heap profile is as of the last collection
	var heap bytes.Buffer
	_ = pprof.WriteHeapProfile(&heap) // a Buffer takes every write
	return errors.Join(cpuErr, os.WriteFile(p.heapPath, heap.Bytes(), 0o666))
}
