package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// linger is how long a rank's descendants may go on writing after the rank has
// exited, as a filter on its output does. Then they are killed.
const linger = 500 * time.Millisecond

// A rank is one process of the job, with its descendants.
type rank struct {
	id    int
	cmd   *exec.Cmd
	group *group
	pipes []*os.File     // the launcher's ends of its output
	open  sync.WaitGroup // counts the pipes and socket that are still being read

	exited atomic.Bool
}

// start starts one rank. If it fails, the goroutines that it has started end by
// themselves, because the child's ends of their pipes are closed.
func (j *job) start(id int) (*rank, error) {
	part, _ := j.spec.partOf(id)
	cmd := exec.Command(part.Program, part.Args...)
	cmd.Env = append(slices.Clone(j.env), fmt.Sprint("PMI_RANK=", id))
	r := &rank{id: id, cmd: cmd}

	var childEnds []*os.File
	defer func() {
		for _, f := range childEnds {
			f.Close()
		}
		if r.group == nil {
			for _, p := range r.pipes {
				p.Close()
			}
		}
	}()

	if id == 0 && j.spec.Stdin != nil {
		cmd.Stdin = j.spec.Stdin
		if isOurTerminal(j.spec.Stdin) {
			rd, wr, err := os.Pipe()
			if err != nil {
				return nil, err
			}
			cmd.Stdin, childEnds = rd, append(childEnds, rd)
			j.workers.Go(func() { relayTerminal(j.ctx, j.spec.Stdin, wr) })
		}
	}

	outputs, err := j.openOutputs(r)
	childEnds = append(childEnds, outputs...)
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = outputs[0], outputs[len(outputs)-1]

	if j.usesPort() {
		cmd.Env = append(cmd.Env, fmt.Sprint("PMI_ID=", id))
	} else {
		conn, childEnd, err := passSocket(cmd)
		if err != nil {
			return nil, err
		}
		childEnds = append(childEnds, childEnd)
		r.open.Add(1)
		j.workers.Go(func() {
			defer r.open.Done()
			j.serve(id, conn)
		})
	}

	if j.shares != nil {
		restore, err := bindChildren(j.shares[id])
		if err != nil {
			return nil, err
		}
		defer restore()
	}
	group, err := j.guard.start(cmd)
	if err != nil {
		return nil, err
	}
	r.group = group
	j.relayOutput(r)
	j.workers.Go(func() { j.reap(r) })
	return r, nil
}

// openOutputs returns a rank's standard output and error, which may be one file. The caller
// closes them, even after an error.
func (j *job) openOutputs(r *rank) (files []*os.File, err error) {
	if j.spec.OutputDir != "" {
		for _, name := range outputFiles(j.spec.OutputDir, r.id) {
			f, err := os.Create(name)
			if err != nil {
				return files, err
			}
			files = append(files, f)
		}
		return files, nil
	}

	// With one sink there is one pipe, which keeps a rank's output in order.
	for range j.output.sinks {
		rd, wr, err := os.Pipe()
		if err != nil {
			return files, err
		}
		r.pipes, files = append(r.pipes, rd), append(files, wr)
	}
	return files, nil
}

// relayOutput copies a rank's pipes to the sinks. It is called once the guard knows the rank,
// so that whoever kills the launcher on seeing some output ends the rank's descendants too.
func (j *job) relayOutput(r *rank) {
	for i, pipe := range r.pipes {
		s := j.output.sinks[i]
		s.streams.Add(1)
		r.open.Go(func() {
			defer s.streams.Done()
			s.copyFrom(pipe, r.id)
		})
	}
}

// serve answers a rank's PMI requests.
func (j *job) serve(id int, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(j.ctx, func() { conn.Close() })()
	if err := j.server.Serve(id, conn); err != nil {
		j.failures.add(protocolViolation(id, err))
	} else if j.server.Unfinished(id) {
		j.failures.dropped(id)
	}
}

// reap waits for a rank to exit, and then removes its descendants and drains its output.
func (j *job) reap(r *rank) {
	err := r.cmd.Wait()
	if r.cmd.ProcessState == nil {
		j.failures.add(waitFailed(r.id, err))
	} else if f, failed := exited(r.id, r.cmd.ProcessState, j.server.Stage(r.id)); failed {
		j.failures.add(f)
	}
	if j.server.Unfinished(r.id) {
		removeLeakedSegments(r.cmd.Process.Pid)
	}
	r.exited.Store(true)
	j.server.Leave(r.id)

	closed := make(chan struct{})
	go func() {
		r.open.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-j.killed:
	case <-time.After(linger):
	}
	r.group.close()
	for _, p := range r.pipes {
		stopReading(p)
	}
	j.ended <- struct{}{}
}
