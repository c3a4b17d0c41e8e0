package comm_test

import (
	"context"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

// A pair is what one of two ranks needs to make any call. The other rank makes the
// same call with the same tag.
type pair struct {
	ctx       context.Context
	team      *comm.Team
	window    *comm.Window[int64]
	peer, tag int
	length    int // of messages and accesses, and of a collective's blocks
}

func (p pair) one() []int64         { return make([]int64, p.length) }
func (p pair) two() []int64         { return make([]int64, 2*p.length) }
func (p pair) both() [][]int64      { return [][]int64{p.one(), p.one()} }
func (p pair) isend() *comm.Request { return comm.Isend(p.team, p.one(), p.peer, p.tag) }
func (p pair) irecv() *comm.Request { return comm.Irecv(p.team, p.one(), p.peer, p.tag) }

func (p pair) wait(r *comm.Request) error { return errorOf(r.Wait(p.ctx)) }

// claim polls for the peer's message.
func (p pair) claim() (m *comm.Message, err error) {
	for m == nil && err == nil {
		m, err = comm.Improbe(p.team, p.peer, p.tag)
	}
	return m, err
}

// offset is where the pair's part of the window starts, so that no two calls touch one
// element.
func (p pair) offset() int { return p.tag * p.length }

// made ends the life of a team that a call has made.
func (p pair) made(team *comm.Team, err error) error {
	if err != nil {
		return err
	}
	return team.Destroy(p.ctx)
}

type calls = map[string]func(p pair) error

// teamCalls are those on a team that are not collective.
var teamCalls = calls{
	"Send": func(p pair) error {
		r := p.irecv()
		return errors.Join(comm.Send(p.ctx, p.team, p.one(), p.peer, p.tag), p.wait(r))
	},
	"Send with options": func(p pair) error {
		layout := comm.Strided(p.length, 1, 2)
		r := comm.Irecv(p.team, p.two(), comm.AnySource, p.tag, layout)
		mode := []comm.Mode{comm.Sync, comm.Buffered}[p.peer]
		return errors.Join(comm.Send(p.ctx, p.team, p.two(), p.peer, p.tag, mode, layout), p.wait(r))
	},
	"Recv": func(p pair) error {
		r := p.isend()
		return errors.Join(errorOf(comm.Recv(p.ctx, p.team, p.one(), p.peer, p.tag)), p.wait(r))
	},
	"Sendrecv": func(p pair) error {
		return errorOf(comm.Sendrecv(p.ctx, p.team, p.one(), p.peer, p.tag, p.one(), p.peer, p.tag))
	},
	"RecvNew": func(p pair) error {
		p.isend()
		return thirdResult(comm.RecvNew[int64](p.ctx, p.team, p.peer, p.tag))
	},
	"values": func(p pair) error {
		if p.peer == 1 {
			return comm.SendValue(p.ctx, p.team, p.one(), p.peer, p.tag)
		}
		return thirdResult(comm.RecvValue[[]int64](p.ctx, p.team, p.peer, p.tag))
	},
	"Probe": func(p pair) error {
		p.isend()
		return errors.Join(errorOf(comm.Probe(p.ctx, p.team, p.peer, p.tag)), thirdResult(comm.Iprobe(p.team, p.peer, p.tag)), p.wait(p.irecv()))
	},
	"Mrecv": func(p pair) error {
		p.isend()
		m, err := comm.Mprobe(p.ctx, p.team, p.peer, p.tag)
		if err != nil {
			return err
		}
		return errorOf(comm.Mrecv(p.ctx, m, make([]byte, m.Status().Bytes)))
	},
	"Imrecv": func(p pair) error {
		p.isend()
		m, err := p.claim()
		if err != nil {
			return err
		}
		return p.wait(comm.Imrecv(m, p.one()))
	},
	"Discard": func(p pair) error {
		p.isend()
		m, err := p.claim()
		if err != nil {
			return err
		}
		return m.Discard()
	},
	"Test": func(p pair) error {
		p.isend()
		return errorOf(pollUntilDone(p.irecv().Test))
	},
	"Done": func(p pair) error {
		send, recv := p.isend(), p.irecv()
		<-recv.Done()
		<-send.Done()
		return comm.WaitAll(p.ctx, send, recv)
	},
	"Cancel": func(p pair) error {
		if r := p.irecv(); !r.Cancel() {
			return p.wait(r)
		}
		return nil
	},
	"WaitAny": func(p pair) error {
		p.isend()
		return thirdResult(comm.WaitAny(p.ctx, nil, p.irecv()))
	},
	"WaitSome": func(p pair) error {
		p.isend()
		return errorOf(comm.WaitSome(p.ctx, nil, p.irecv()))
	},
	"persistent": func(p pair) error {
		send, recv := comm.SendInit(p.team, p.one(), p.peer, p.tag), comm.RecvInit(p.team, p.one(), p.peer, p.tag)
		if err := errors.Join(comm.StartAll(recv, send), comm.FinishAll(p.ctx, recv, send)); err != nil {
			return err
		}
		if err := errors.Join(recv.Start(), send.Start()); err != nil {
			return err
		}
		<-recv.Done()
		return errors.Join(errorOf(pollUntilDone(recv.Test)), errorOf(send.Wait(p.ctx)))
	},
	"Post": func(p pair) error {
		reply := func(ctx context.Context, src int, payload []byte) error {
			if len(payload) > 0 {
				_ = p.team.Post(ctx, src, p.tag, nil) // which may be refused too
			}
			return nil
		}
		return errors.Join(p.team.Handle(p.tag, reply), p.team.Post(p.ctx, p.peer, p.tag, make([]byte, p.length)))
	},
	"questions": func(p pair) error {
		job := p.team.Job()
		_, _, _, _ = job.Stats(), job.FabricName(), job.World(), p.team.String()
		_, _ = p.team.Failed(), p.team.Acknowledge()
		_, _ = p.team.JobRank(p.team.Rank())
		_, _ = p.team.RankOf(p.team.Size())
		return errorOf(comm.NewGrid(p.team, []int{0}, nil))
	},
}

var collectiveCalls = calls{
	"Barrier":        func(p pair) error { return comm.Barrier(p.ctx, p.team) },
	"Bcast":          func(p pair) error { return comm.Bcast(p.ctx, p.team, p.one(), 0) },
	"BcastValue":     func(p pair) error { return errorOf(comm.BcastValue(p.ctx, p.team, p.one(), 1)) },
	"Reduce":         func(p pair) error { return comm.Reduce(p.ctx, p.team, p.one(), p.one(), comm.Sum, 0) },
	"Allreduce":      func(p pair) error { return comm.Allreduce(p.ctx, p.team, p.one(), p.one(), comm.Sum) },
	"ReduceScatter":  func(p pair) error { return comm.ReduceScatter(p.ctx, p.team, p.one(), p.two(), comm.Sum) },
	"Scan":           func(p pair) error { return comm.Scan(p.ctx, p.team, p.one(), p.one(), comm.Sum) },
	"Exscan":         func(p pair) error { return comm.Exscan(p.ctx, p.team, p.one(), p.one(), comm.Sum) },
	"Gather":         func(p pair) error { return comm.Gather(p.ctx, p.team, p.two(), p.one(), 0) },
	"Scatter":        func(p pair) error { return comm.Scatter(p.ctx, p.team, p.one(), p.two(), 0) },
	"Allgather":      func(p pair) error { return comm.Allgather(p.ctx, p.team, p.two(), p.one()) },
	"Alltoall":       func(p pair) error { return comm.Alltoall(p.ctx, p.team, p.two(), p.two()) },
	"Gatherv":        func(p pair) error { return errorOf(comm.Gatherv(p.ctx, p.team, p.one(), 0)) },
	"Scatterv":       func(p pair) error { return errorOf(comm.Scatterv(p.ctx, p.team, p.both(), 0)) },
	"Allgatherv":     func(p pair) error { return errorOf(comm.Allgatherv(p.ctx, p.team, p.one())) },
	"Alltoallv":      func(p pair) error { return errorOf(comm.Alltoallv(p.ctx, p.team, p.both())) },
	"AllgathervInto": func(p pair) error { return comm.AllgathervInto(p.ctx, p.team, p.both(), p.one()) },
	"AlltoallvInto":  func(p pair) error { return comm.AlltoallvInto(p.ctx, p.team, p.both(), p.both()) },
	"Alltoallw": func(p pair) error {
		even, half := comm.Strided(p.length, 1, 2), comm.Indexed([]int{0}, []int{p.length})
		return comm.Alltoallw(p.ctx, p.team, p.two(), p.two(), []*comm.Layout{even, half}, []*comm.Layout{half, even})
	},
	"Exchange":       func(p pair) error { return errorOf(comm.Exchange(p.ctx, p.team, map[int][]int64{p.peer: p.one()})) },
	"Ibarrier":       func(p pair) error { return p.wait(comm.Ibarrier(p.team)) },
	"Ibcast":         func(p pair) error { return p.wait(comm.Ibcast(p.team, p.one(), 0)) },
	"Ireduce":        func(p pair) error { return p.wait(comm.Ireduce(p.team, p.one(), p.one(), comm.Sum, 0)) },
	"Iallreduce":     func(p pair) error { return p.wait(comm.Iallreduce(p.team, p.one(), p.one(), comm.Sum)) },
	"IreduceScatter": func(p pair) error { return p.wait(comm.IreduceScatter(p.team, p.one(), p.two(), comm.Sum)) },
	"Iallgather":     func(p pair) error { return p.wait(comm.Iallgather(p.team, p.two(), p.one())) },
	"Ialltoall":      func(p pair) error { return p.wait(comm.Ialltoall(p.team, p.two(), p.two())) },
	"Quiesce":        func(p pair) error { return p.team.Quiesce(p.ctx) },
	"Split":          func(p pair) error { return p.made(p.team.Split(p.ctx, 0, p.peer)) },
	"SplitHost":      func(p pair) error { return p.made(p.team.SplitHost(p.ctx)) },
	"Create":         func(p pair) error { return p.made(p.team.Create(p.ctx, []int{1, 0})) },
	"Dup": func(p pair) error {
		team, err := p.team.Dup(p.ctx)
		if err != nil {
			return err
		}
		return team.Release()
	},
	"Agree": func(p pair) error { return errorOf(p.team.Agree(p.ctx, true)) },
	"Shrink": func(p pair) error {
		team, err := p.team.Shrink(p.ctx)
		team.Revoke()
		return p.made(team, err)
	},
	"NewWindow": func(p pair) error {
		w, err := comm.NewWindow[int64](p.ctx, p.team, 2*p.length)
		if err != nil {
			return err
		}
		w.Iput(p.one(), p.peer, 0)
		err = w.Fence(p.ctx)
		w.Iput(p.one(), p.peer, p.length)
		return errors.Join(err, w.Free(p.ctx))
	},
}

// windowCalls are those on a window that are not collective.
var windowCalls = calls{
	"Put": func(p pair) error {
		return errors.Join(p.window.Put(p.ctx, p.one(), p.peer, p.offset()), p.window.Flush(p.ctx, p.peer))
	},
	"Iput": func(p pair) error {
		return errors.Join(p.wait(p.window.Iput(p.one(), p.peer, p.offset())), p.window.FlushAll(p.ctx))
	},
	"Get":      func(p pair) error { return p.window.Get(p.ctx, p.one(), p.peer, p.offset()) },
	"Iget":     func(p pair) error { return p.wait(p.window.Iget(p.one(), p.peer, p.offset())) },
	"FetchAdd": func(p pair) error { return errorOf(comm.FetchAdd(p.ctx, p.window, 0, p.offset(), 1)) },
	"FetchAnd": func(p pair) error { return errorOf(comm.FetchAnd(p.ctx, p.window, 1, p.offset(), 1)) },
	"FetchOr":  func(p pair) error { return errorOf(comm.FetchOr(p.ctx, p.window, 0, p.offset(), 1)) },
	"FetchXor": func(p pair) error { return errorOf(comm.FetchXor(p.ctx, p.window, 1, p.offset(), 1)) },
	"Swap":     func(p pair) error { return errorOf(comm.Swap(p.ctx, p.window, 0, p.offset(), 1)) },
	"CompareAndSwap": func(p pair) error {
		return errorOf(comm.CompareAndSwap(p.ctx, p.window, 1, p.offset(), 0, 1))
	},
	"Accumulate": func(p pair) error {
		return comm.Accumulate(p.ctx, p.window, p.one()[:min(p.length, 300)], p.peer, p.offset(), comm.AccumSum)
	},
	"Lock": func(p pair) error {
		if err := p.window.Lock(p.ctx, 0); err != nil {
			return err
		}
		return errors.Join(p.window.Put(p.ctx, p.one(), 0, p.offset()), p.window.Unlock(p.ctx, 0))
	},
	"Local": func(p pair) error {
		if _, ok := p.window.Shared(p.team.Rank()); !ok || p.window.Local() == nil {
			return comm.ErrClosed
		}
		return nil
	},
}

func allCalls() calls {
	all := maps.Clone(teamCalls)
	maps.Copy(all, collectiveCalls)
	maps.Copy(all, windowCalls)
	return all
}

// A function that is added to the package must be added to the tables, if it can
// reach a job.
func TestTheTablesHaveEveryCall(t *testing.T) {
	tables, err := os.ReadFile("everycall_test.go")
	require.NoError(t, err)
	reachesAJob := regexp.MustCompile(`\*(Job|Team|Window|Request|Persistent|Message)\b`)
	startsOrEndsOne := map[string]bool{"Init": true, "Close": true, "Abort": true}

	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	checked := 0
	for _, name := range names {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		source, err := os.ReadFile(name)
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, 0)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			f, ok := declaration.(*ast.FuncDecl)
			if !ok || !f.Name.IsExported() || startsOrEndsOne[f.Name.Name] {
				continue
			}
			if signature := source[f.Pos()-file.FileStart : f.Type.End()-file.FileStart]; reachesAJob.Match(signature) {
				checked++
				assert.True(t, regexp.MustCompile(`\.`+f.Name.Name+`\b`).Match(tables), "%s", signature)
			}
		}
	}
	require.Greater(t, checked, len(allCalls()))
}
