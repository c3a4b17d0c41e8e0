package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/internal/report/trace/tracetest"
)

// inMemory returns the source of a rank that has recorded events and samples.
func inMemory(t require.TestingT, h Header, events []Event, samples ...Sample) *Source {
	var lines bytes.Buffer
	require.NoError(t, writeEvents(&lines, events, 0))
	for _, s := range samples {
		require.NoError(t, json.NewEncoder(&lines).Encode(line{Kind: sampleLine, Sample: &s}))
	}
	return &Source{Header: h, open: func() io.Reader { return bytes.NewReader(lines.Bytes()) }}
}

func merged(t require.TestingT, sources ...*Source) (tracetest.Timeline, []string) {
	var out bytes.Buffer
	warnings, err := Merge(&out, sources)
	require.NoError(t, err)
	return tracetest.Parse(t, out.Bytes()), warnings
}

// A fakeClock differs from true time.
type fakeClock struct{ ahead, partsPerMillion, step int64 }

func (c fakeClock) read(now int64) int64 {
	return (now + c.ahead + now*c.partsPerMillion/1e6) / c.step * c.step
}

// A fakeRank records on a fakeClock.
type fakeRank struct {
	*Recorder
	list
	clock   fakeClock
	samples []Sample
}

// Messages, posts and samples happen in true time, on clocks that are apart, drift and may be coarse.
func TestNoArrowRunsBackwards(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := int64(1e9)
		pass := func() { now += rapid.SampledFrom([]int64{0, 1, 50, 3e3, 2e6}).Draw(t, "time") }
		ranks := make([]*fakeRank, rapid.IntRange(1, 5).Draw(t, "ranks"))
		for i := range ranks {
			r := &fakeRank{clock: fakeClock{
				rapid.Int64Range(0, 1e15).Draw(t, "ahead"), rapid.Int64Range(-200, 200).Draw(t, "drift"),
				rapid.SampledFrom([]int64{1, 100, 500e3, 15e6}).Draw(t, "step"),
			}}
			r.Recorder = NewRecorder(&r.list)
			r.Recorder.clock = func() int64 { return r.clock.read(now) }
			ranks[i] = r
		}
		sample := func(i int) {
			r, parent := ranks[i], i&(i-1)
			s := Sample{Clock: uint64(parent), Sent: r.clock.read(now)}
			pass()
			s.Reading = ranks[parent].clock.read(now)
			pass()
			s.Returned = r.clock.read(now)
			r.samples = append(r.samples, s)
		}
		for i := range ranks {
			sample(i)
			for range rapid.SampledFrom([]int{0, 0, overflowLane}).Draw(t, "busy lanes") {
				ranks[i].Begin(Event{Kind: Collective})
			}
		}

		anyRank, messages := rapid.IntRange(0, len(ranks)-1), rapid.IntRange(0, 40).Draw(t, "messages")
		for size := 1; size <= messages; size++ {
			from, to, tag := anyRank.Draw(t, "from"), anyRank.Draw(t, "to"), rapid.IntRange(0, 1).Draw(t, "tag")
			sender, receiver := ranks[from].Recorder, ranks[to].Recorder
			tail, head := Event{Envelope: Envelope{to, tag, 1}, Bytes: size}, Event{Kind: Recv, Envelope: Envelope{from, tag, 1}, Bytes: size}
			switch rapid.IntRange(0, 3).Draw(t, "way") {
			case 0: // the receive comes first
				recv := receiver.Begin(head)
				pass()
				sender.Mark(tail)
				pass()
				receiver.End(recv)
			case 1: // a claim, while the send waits
				send := sender.Begin(tail)
				pass()
				receiver.Mark(head)
				sender.End(send)
			case 2:
				tail.Kind, head.Kind = Post, Handler
				sender.End(sender.Begin(tail))
				pass()
				receiver.End(receiver.Begin(head))
			default:
				sender.Mark(tail)
				sample(to)
				receiver.End(receiver.Begin(head))
			}
		}

		var sources []*Source
		for i, r := range ranks {
			r.Close()
			sources = append(sources, inMemory(t, Header{Rank: i, Clock: uint64(i)}, r.events, r.samples...))
		}
		timeline, warnings := merged(t, sources...)
		require.Empty(t, warnings)
		require.Len(t, timeline.Arrows, messages)
		for _, a := range timeline.Arrows {
			require.Equal(t, [3]int{a.From.Rank, a.From.Args.Peer, a.From.Args.Bytes}, [3]int{a.To.Args.Peer, a.To.Rank, a.To.Args.Bytes})
		}
	})
}

// With no message to go by, the samples alone must line the ranks up.
func TestSamplesCorrectOffsetAndDrift(t *testing.T) {
	const second, flight = int64(1e9), 5000
	clocks := []fakeClock{{7e12, 0, 1}, {3e14, 80, 1}, {1e9, -50, 1}}
	var sources []*Source
	for rank, clock := range clocks {
		var events []Event
		var samples []Sample
		for now := second; now <= 20*second; now += second {
			at := clock.read(now - second/2)
			if now > second {
				events = append(events, Event{Kind: Collective, Name: "barrier", Start: at, End: at + 1000})
			}
			if rank == 0 {
				continue
			}
			there := int64(flight)
			if now%(3*second) == 0 {
				there = 4e6 // the other rank was computing
			}
			samples = append(samples, Sample{uint64(rank - 1), clock.read(now - there), clocks[rank-1].read(now), clock.read(now + flight)})
		}
		sources = append(sources, inMemory(t, Header{Rank: rank, Clock: uint64(rank)}, events, samples...))
	}
	timeline, warnings := merged(t, sources...)
	assert.Empty(t, warnings)
	require.Len(t, timeline.Slices, 3*19)
	for i, s := range timeline.Slices {
		assert.InDelta(t, int64(i%19)*second, s.Start, 10, "rank %d", s.Rank)
	}
}

func TestADelayFades(t *testing.T) {
	timeline, _ := merged(t,
		inMemory(t, Header{Rank: 0}, []Event{{Kind: Team, End: instant}, {Kind: Send, Start: 9000, End: 9100, Envelope: Envelope{Peer: 1}}}),
		inMemory(t, Header{Rank: 1}, []Event{{Kind: Recv, Start: 100, End: 2000}, {Kind: Team, Name: "later", Start: 1e8, End: 1e8 + instant}}))
	require.Len(t, timeline.Arrows, 1)
	assert.EqualValues(t, 9000+minFlight, timeline.Arrows[0].To.End)
	assert.EqualValues(t, 1e8, timeline.Named("later")[0].Start)
}

func TestMessagesThatCannotHaveHappenedLoseAnArrow(t *testing.T) {
	receiveFirst := func(rank int) *Source {
		peer := Envelope{Peer: 1 - rank}
		return inMemory(t, Header{Rank: rank}, []Event{{Kind: Recv, End: 100, Envelope: peer}, {Kind: Send, Start: 200, End: 300, Envelope: peer}})
	}
	timeline, warnings := merged(t, receiveFirst(0), receiveFirst(1))
	assert.Len(t, timeline.Arrows, 1)
	assert.Equal(t, []string{"the files disagree on the order of messages, so the trace lacks 1 of their arrows"}, warnings)
}

// A heapWatch is an output that notes the most memory that is in use while it is written.
type heapWatch struct {
	writes int
	most   uint64
}

func (w *heapWatch) Write(p []byte) (int, error) {
	if w.writes%32 == 0 {
		w.most = max(w.most, heapInUse())
	}
	w.writes++
	return len(p), nil
}

func heapInUse() uint64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestMergingKeepsNothingOfAMessageThatHasArrived(t *testing.T) {
	const messages = 20_000
	var sends, receives []Event
	for i := range int64(messages) {
		sends = append(sends, Event{Start: 1000 * i, End: 1000*i + 100, Envelope: Envelope{Peer: 1}})
		receives = append(receives, Event{Kind: Recv, Start: 1000 * i, End: 1000*i + 500})
	}
	sources := []*Source{inMemory(t, Header{Rank: 0}, sends), inMemory(t, Header{Rank: 1}, receives)}
	before, out := heapInUse(), new(heapWatch)
	_, err := Merge(out, sources)
	require.NoError(t, err)
	assert.Less(t, int64(out.most-before), int64(16*messages))
}

// Rank 1's delay makes its own message late, and that one rank 2's, though both seemed in time.
func TestADelayIsPassedOn(t *testing.T) {
	relay := func(rank int, arrival int64) *Source {
		return inMemory(t, Header{Rank: rank}, []Event{
			{Kind: Recv, End: arrival, Envelope: Envelope{Peer: rank - 1}},
			{Start: arrival + 100, End: arrival + 200, Envelope: Envelope{Peer: rank + 1}},
		})
	}
	timeline, warnings := merged(t, inMemory(t, Header{}, []Event{{Start: 9000, End: 9100, Envelope: Envelope{Peer: 1}}}),
		relay(1, 1000), relay(2, 2000), relay(3, 3000))
	assert.Empty(t, warnings)
	assert.Len(t, timeline.Arrows, 3)
}

func TestMergeReportsAFullDisk(t *testing.T) {
	full := errors.New("no space")
	reader, writer := io.Pipe()
	reader.CloseWithError(full)
	_, err := Merge(writer, nil)
	assert.ErrorIs(t, err, full)
}

func TestASpoolKeepsTheRanksApart(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "spool"))
	require.NoError(t, err)
	spool := NewSpool(file, 3)
	for i := range int64(6) {
		rank := int(i % 2)
		spool.Add(rank, []Event{{Kind: Kind(rank), Start: 100 * i, End: 100*i + 50, Envelope: Envelope{Peer: 1 - rank}}, {Kind: 200}})
	}
	sources, err := spool.Sources()
	require.NoError(t, err)
	timeline, warnings := merged(t, sources...)
	assert.Empty(t, warnings)
	assert.Equal(t, []int{0, 1, 2}, timeline.Ranks)
	assert.Len(t, timeline.Arrows, 3)

	require.NoError(t, file.Close())
	spool.Add(0, []Event{{}})
	_, err = spool.Sources()
	assert.ErrorIs(t, err, os.ErrClosed)
}
