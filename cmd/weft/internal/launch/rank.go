package launch

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"
)

// linger is how long what a rank started may go on writing after the rank has
// exited, as a filter on its output does. Then it is killed.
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

// start starts one rank. If it fails, what was set up winds down by itself on
// seeing the child's ends closed.
func (j *job) start(id int) (*rank, error) {
	cmd := exec.Command(j.spec.Program, j.spec.Args...)
	cmd.Env = append(j.env, fmt.Sprint("PMI_RANK=", id)) //nolint:gocritic // env is clipped, so this copies
	r := &rank{id: id, cmd: cmd}

	var childEnds []*os.File
	defer func() {
		for _, f := range childEnds {
			f.Close()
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
			j.workers.Go(func() { relayTerminal(j.life, j.spec.Stdin, wr) })
		}
	}

	// With one sink there is one pipe, which keeps a rank's output in order.
	for _, s := range j.output.sinks {
		rd, wr, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		r.pipes, childEnds = append(r.pipes, rd), append(childEnds, wr)
		if cmd.Stdout == nil {
			cmd.Stdout = wr
		}
		cmd.Stderr = wr
		s.streams.Add(1)
		r.open.Go(func() {
			defer s.streams.Done()
			s.copyFrom(rd, id)
		})
	}

	if j.port != nil {
		cmd.Env = append(cmd.Env, j.port.environ(id)...)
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

	var err error
	if r.group, err = j.guard.start(cmd); err != nil {
		return nil, err
	}
	j.workers.Go(func() { j.watch(r) })
	return r, nil
}

// serve answers a rank's PMI requests.
func (j *job) serve(id int, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(j.life, func() { conn.Close() })()
	if err := j.server.Serve(id, conn); err != nil {
		j.failures.add(misspoke(id, err))
	} else if j.server.Unfinished(id) {
		j.failures.dropped(id)
	}
}

// watch waits for a rank to exit, and clears away what it leaves.
func (j *job) watch(r *rank) {
	if err := r.cmd.Wait(); r.cmd.ProcessState == nil {
		j.failures.add(unknownFate(r.id, err))
	} else if f, failed := exited(r.id, r.cmd.ProcessState, j.server.Unfinished(r.id)); failed {
		j.failures.add(f)
	}
	if j.server.Unfinished(r.id) {
		sweepSegments(r.cmd.Process.Pid)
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
		hurry(p)
	}
	j.ended <- struct{}{}
}
