package cluster_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// patience is how long a process may take before it counts as hung.
const patience = 2 * time.Minute

// A process is a program that runs on a host.
type process struct {
	t     *testing.T
	cmd   *exec.Cmd
	stdin io.WriteCloser
	done  chan struct{}

	mu     sync.Mutex // guards output
	output strings.Builder
}

// start runs a program with env added, and none of the settings of whatever job
// the tests themselves are in.
func (h *host) start(env []string, args ...string) *process {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	args = h.command(args...)
	p := &process{t: h.t, cmd: exec.CommandContext(ctx, args[0], args[1:]...), done: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		family, _, _ := strings.Cut(pair, "_")
		return slices.Contains([]string{"WEFT", "SLURM", "PMI", "PMIX", "OMPI"}, family)
	})
	// The hosts share this machine's cores, which no rank can know.
	p.cmd.Env = slices.Concat(inherited, []string{"WEFT_SPIN=20us", "GORACE=atexit_sleep_ms=0"}, env)
	p.cmd.Stdout, p.cmd.Stderr = p, p
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) } // which launchers pass on
	p.cmd.WaitDelay = 10 * time.Second
	var err error
	p.stdin, err = p.cmd.StdinPipe()
	require.NoError(h.t, err)
	require.NoError(h.t, p.cmd.Start())
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the status says the same
	}()
	h.t.Cleanup(func() {
		p.stdin.Close()
		cancel()
		<-p.done
	})
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

func (p *process) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// await waits until the process has printed a text.
func (p *process) await(text string) {
	p.t.Helper()
	for !strings.Contains(p.String(), text) {
		select {
		case <-p.done:
			require.Contains(p.t, p.String(), text)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// finish ends the process's input, and returns its exit status.
func (p *process) finish() int {
	p.stdin.Close()
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) succeed() string {
	p.t.Helper()
	require.Zero(p.t, p.finish(), "%v:\n%v", p.cmd, p)
	return p.String()
}

// A job is the ranks that meet at WEFT_ADDR, in order.
type job []*process

var meeting = []string{"WEFT_ADDR=node0:7400", "WEFT_SECRET=the secret of the test"}

// meet starts a rank on each of places, the last first.
func meet(places []*host, env []string, args ...string) job {
	j := make(job, len(places))
	for rank, h := range slices.Backward(places) {
		place := []string{fmt.Sprint("WEFT_RANK=", rank), fmt.Sprint("WEFT_SIZE=", len(places))}
		j[rank] = h.start(slices.Concat(meeting, place, env), args...)
	}
	return j
}

// twice places two consecutive ranks on each host.
func twice(hosts []*host) (places []*host) {
	for _, h := range hosts {
		places = append(places, h, h)
	}
	return places
}

func (j job) await(text string) {
	for _, p := range j {
		p.await(text)
	}
}

// succeed returns what all ranks printed.
func (j job) succeed() (output string) {
	t := j[0].t
	t.Helper()
	for _, p := range j {
		p.stdin.Close()
	}
	for rank, p := range j {
		assert.Zero(t, p.finish(), "rank %d:\n%v", rank, p)
		output += p.String()
	}
	if t.Failed() {
		t.FailNow()
	}
	return output
}

// programs is where the tests build weft and the heat examples.
var programs string

var (
	buildStatic = sync.OnceValue(func() error { return build("static", "CGO_ENABLED=0") })
	buildPMIx   = sync.OnceValue(func() error { return build("pmix", "CGO_ENABLED=1", "-tags=pmix") })
)

func build(dir, env string, flags ...string) error {
	args := []string{"-o", filepath.Join(programs, dir) + "/", "../../cmd/weft", "../../examples/heat", "../../examples/heat/resilient"}
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false"}, flags, args)...)
	cmd.Env = append(cmd.Environ(), env)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w\n%s", cmd, err, out)
	}
	return nil
}

// static returns the path of a program in pure Go.
func static(t *testing.T, name string) string {
	require.NoError(t, buildStatic())
	return filepath.Join(programs, "static", name)
}

// withPMIx returns the path of a program built with that tag.
func withPMIx(t *testing.T, name string) string {
	if err := exec.Command(proctest.Need(t, "pkg-config"), "--exists", "pmix").Run(); err != nil {
		lacking(t, "libpmix-dev", err)
	}
	require.NoError(t, buildPMIx())
	return filepath.Join(programs, "pmix", name)
}
