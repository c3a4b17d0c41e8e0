package tcp

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/internal/engine/link"
	"github.com/weft-hpc/weft/internal/network"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An end is a Link with one connection, and the engine that it reports to.
type end struct {
	link  *Link
	conn  link.Conn
	wake  chan struct{}
	lands bool

	got      [][]byte
	released int
	failure  error
}

func (e *end) Connected(_ int, c link.Conn) link.Receiver {
	e.conn = c
	return e
}

func (e *end) Failed(_ int, cause error) { e.failure = cause }
func (e *end) Post(f func())             { f() }
func (e *end) Released(link.Header, int) { e.released++ }
func (e *end) Fetched(uint64, error)     {}

func (e *end) Wake() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

func (e *end) Deliver(_ link.Header, payload []byte) bool {
	e.got = append(e.got, bytes.Clone(payload))
	return true
}

func (e *end) Landing(_ link.Header, n int) []byte {
	if e.lands && n > frameSize {
		return make([]byte, n)
	}
	return nil
}

const fragmentWord = 7

func (*end) IsFragment(h link.Header) bool { return h.Word == fragmentWord }

// until polls, and really sleeps, so a lost wake-up fails the test.
func (e *end) until(t *testing.T, done func() bool) {
	for !done() {
		if !e.link.Poll() && !done() && e.link.Arm() {
			select {
			case <-e.wake:
			case <-time.After(time.Minute):
				t.Error("the link never woke its host")
				return
			}
		}
	}
}

// eachPoller runs a test on the system's poller and on the portable one, which
// is all that macOS and Windows have.
func eachPoller(t *testing.T, test func(t *testing.T, open func(net.Conn) *end)) {
	for name, newPoller := range map[string]func(func()) (poller, error){
		"system": newPoller,
		"pumps":  func(wake func()) (poller, error) { return newPumpPoller(wake), nil },
	} {
		t.Run(name, func(t *testing.T) {
			test(t, func(nc net.Conn) *end {
				e := &end{wake: make(chan struct{}, 1), lands: true}
				p, err := newPoller(e.Wake)
				require.NoError(t, err)
				e.link = newLink(e, p)
				require.NoError(t, e.link.Adopt(t.Context(), 1, nc, time.Minute))
				t.Cleanup(func() { assert.NoError(t, e.link.Close()) })
				return e
			})
		})
	}
}

func connected(t *testing.T) (a, b net.Conn) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	a, err = net.Dial("tcp", l.Addr().String())
	require.NoError(t, err)
	b, err = l.Accept()
	require.NoError(t, err)
	return a, b
}

func TestFramesArriveWholeAndInOrderBeforeTheEnd(t *testing.T) {
	source := rand.NewChaCha8([32]byte{5})
	random := rand.New(source)
	sizes := []int{0, 1, 8, 8, 8, 64, copyLimit, copyLimit + 1, frameSize, frameSize + 1, fragmentSize}
	frames := make([][]byte, 400)
	for i := range frames {
		frames[i] = make([]byte, sizes[random.IntN(len(sizes))])
		_, _ = source.Read(frames[i])
	}
	eachPoller(t, func(t *testing.T, open func(net.Conn) *end) {
		near, far := connected(t)
		sender, receiver := open(near), open(far)
		received := make(chan struct{})
		go func() {
			defer close(received)
			receiver.until(t, func() bool { return receiver.failure != nil })
		}()

		lent := 0
		for i, frame := range frames {
			result := link.Busy
			sender.until(t, func() bool {
				if result == link.Busy {
					result = sender.conn.Send(link.Header{}, frame, i%7 != 0)
				}
				return result != link.Busy
			})
			if result == link.Later {
				require.Greater(t, len(frame), limits.Copied)
				lent++
			}
		}
		sender.until(t, sender.conn.Drained)
		assert.Equal(t, lent, sender.released)
		sender.conn.Close()

		<-received
		require.ErrorIs(t, receiver.failure, network.ErrHungUp)
		require.Len(t, receiver.got, len(frames))
		for i, frame := range frames {
			require.True(t, bytes.Equal(frame, receiver.got[i]), "frame %d", i)
		}
	})
}

func header(length int) []byte {
	return append(binary.LittleEndian.AppendUint32(make([]byte, headerSize-4), uint32(length)), make([]byte, paddingFor(length))...)
}

func TestLengthsFromTheWireAreChecked(t *testing.T) {
	eachPoller(t, func(t *testing.T, open func(net.Conn) *end) {
		for length, want := range map[int]string{1<<32 - 1: "the limit is", frameSize + 1: "not asked for"} {
			near, far := connected(t)
			defer near.Close()
			e := open(far)
			e.lands = false
			_, err := near.Write(header(length))
			require.NoError(t, err)
			e.until(t, func() bool { return e.failure != nil })
			require.ErrorContains(t, e.failure, want)
		}
	})
}

// A fakeSocket takes every write whole, and gives its input a few bytes a time.
type fakeSocket struct {
	socket
	writes int
	input  []byte
	step   int
}

func (s *fakeSocket) write(a, b []byte) (int, error) {
	s.writes++
	return len(a) + len(b), nil
}

func (s *fakeSocket) read(p []byte) (int, error) {
	n := copy(p, s.input[:min(s.step, len(s.input))])
	s.input = s.input[n:]
	return n, nil
}

func (s *fakeSocket) close() {}

func onFakeSocket(s *fakeSocket) (*end, *conn) {
	e := &end{lands: true}
	e.link = newLink(e, newPumpPoller(e.Wake))
	c := &conn{link: e.link, socket: s, receiver: e}
	e.link.conns[c] = struct{}{}
	return e, c
}

func TestABurstIsCoalescedAndALoneSendIsNot(t *testing.T) {
	s := new(fakeSocket)
	e, c := onFakeSocket(s)
	for round := range 3 {
		s.writes = 0
		c.Send(link.Header{}, make([]byte, 8), true)
		require.Equal(t, 1, s.writes, "round %d", round)
		for range 63 {
			c.Send(link.Header{}, make([]byte, 8), true)
		}
		require.False(t, e.link.Arm(), "it would sleep on frames that it holds")
		e.link.Poll()
		require.LessOrEqual(t, s.writes, immediateSends+1)
		require.Empty(t, c.queue)
	}
}

func TestALongFragmentWithNoLandingIsDeliveredInParts(t *testing.T) {
	payload := make([]byte, 3*frameSize+5)
	_, _ = rand.NewChaCha8([32]byte{6}).Read(payload)
	stream := slices.Concat(header(len(payload)), payload, header(2), []byte{8, 9})
	stream[0] = fragmentWord
	for _, step := range []int{paddedSize, 1000, stagingSize} {
		e, c := onFakeSocket(&fakeSocket{input: stream, step: step})
		e.lands = false
		for c.receive() {
		}
		require.NoError(t, e.failure)
		last := len(e.got) - 1
		require.True(t, bytes.Equal(payload, slices.Concat(e.got[:last]...)))
		require.Equal(t, []byte{8, 9}, e.got[last])
	}
}

// However a stream is cut into reads, it gives the same frames or failure.
func FuzzStream(f *testing.F) {
	f.Add(append(append(header(3), 1, 2, 3), header(0)...), uint8(0))
	f.Add(append(header(frameSize+5), make([]byte, frameSize+30)...), uint8(200))
	f.Add(header(fragmentSize+1), uint8(6))
	f.Fuzz(func(t *testing.T, stream []byte, step uint8) {
		parse := func(step int) *end {
			e, c := onFakeSocket(&fakeSocket{input: stream, step: step})
			for c.receive() {
			}
			return e
		}
		whole, pieces := parse(len(stream)), parse(int(step)+1)
		require.Equal(t, whole.got, pieces.got)
		require.Equal(t, whole.failure, pieces.failure)
	})
}
