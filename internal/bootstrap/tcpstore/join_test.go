package tcpstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/oob"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const secret = "the secret of the job under test"

// A testJob is a job whose port stays reserved until its rank 0 starts.
type testJob struct {
	t        *testing.T
	size     int
	listener net.Listener
	endings  chan string

	keepGoing bool
}

func newTestJob(t *testing.T, size int) *testJob {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	return &testJob{t: t, size: size, listener: l, endings: make(chan string, size)}
}

func (m *testJob) config(rank int) Config {
	return Config{
		Addr: m.listener.Addr().String(), Rank: rank, Size: m.size, Secret: []byte(secret),
		Host: fmt.Sprint("host", rank/2), Timeout: time.Minute, KeepGoing: m.keepGoing,
		Ended: func(status int, cause error) { m.endings <- fmt.Sprint(status, ": ", cause) },
	}
}

// start begins to join, and returns a function that waits for the result.
func (m *testJob) start(ctx context.Context, cfg Config) func() (*Client, error) {
	var c *Client
	var err error
	var joining sync.WaitGroup
	joining.Go(func() {
		if cfg.Rank == 0 {
			c, err = serveAndJoin(ctx, cfg, []net.Listener{m.listener}, time.Now().Add(cfg.Timeout))
		} else {
			c, err = Join(ctx, cfg)
		}
	})
	return func() (*Client, error) { joining.Wait(); return c, err }
}

// joinAll starts every rank, rank 0 last.
func (m *testJob) joinAll() []*Client {
	results := make([]func() (*Client, error), m.size)
	for rank := m.size - 1; rank >= 0; rank-- {
		results[rank] = m.start(m.t.Context(), m.config(rank))
	}
	clients := make([]*Client, m.size)
	for rank, result := range results {
		var err error
		clients[rank], err = result()
		require.NoError(m.t, err)
	}
	return clients
}

// together runs f for each client at once.
func together(t *testing.T, clients []*Client, f func(*Client, context.Context) error) {
	var wg sync.WaitGroup
	for _, c := range clients {
		wg.Go(func() { assert.NoError(t, f(c, t.Context())) })
	}
	wg.Wait()
}

// openServer starts a server that rank 0 has not joined yet.
func (m *testJob) openServer() *server {
	s := newServer(m.config(0), []net.Listener{m.listener})
	m.t.Cleanup(s.stop)
	return s
}

func awaitMembers(t *testing.T, s *server, n int) {
	require.Eventually(t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.members) == n
	}, time.Minute, time.Millisecond)
}

func TestEachJobHasItsOwnSecret(t *testing.T) {
	first, second := newTestJob(t, 5).joinAll(), newTestJob(t, 2).joinAll()
	for rank, c := range first {
		assert.Equal(t, []int{2, 2, 2, 2, 1}[rank], c.LocalSize)
		assert.Equal(t, first[0].Secret, c.Secret)
	}
	assert.Len(t, first[0].Secret, 32)
	assert.NotEqual(t, first[0].Secret, second[0].Secret)
	together(t, append(first, second...), (*Client).Close)
}

func TestManyRanksAtOnce(t *testing.T) {
	clients := newTestJob(t, 100).joinAll()
	together(t, clients, func(c *Client, ctx context.Context) error {
		next := (c.cfg.Rank + 1) % len(clients)
		err := errors.Join(c.Put(ctx, "k", []byte{byte(c.cfg.Rank)}), c.Barrier(ctx))
		value, getErr := c.Get(ctx, next, "k")
		assert.Equal(t, []byte{byte(next)}, value)
		return errors.Join(err, getErr, c.Close(ctx))
	})
}

func TestValuesAppearAtABarrier(t *testing.T) {
	ctx, clients := t.Context(), newTestJob(t, 2).joinAll()
	require.NoError(t, clients[1].Put(ctx, "k", []byte("v")))
	_, err := clients[1].Get(ctx, 1, "k")
	assert.ErrorIs(t, err, ErrMissing)
	assert.ErrorContains(t, clients[1].Put(ctx, "big", make([]byte, maxBody+1)), "limits")

	// An interrupted barrier still counts, and holds up no Get.
	brief, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for len(clients[1].barrier) == 0 {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	require.ErrorIs(t, clients[1].Barrier(brief), context.Canceled)
	_, err = clients[1].Get(ctx, 1, "k")
	assert.ErrorIs(t, err, ErrMissing)
	require.NoError(t, clients[0].Barrier(ctx))
	value, err := clients[0].Get(ctx, 1, "k")
	require.NoError(t, err)
	assert.Equal(t, "v", string(value))

	together(t, clients, (*Client).Barrier)
	together(t, clients, (*Client).Close)
}

func TestRankZeroServesUntilAllHaveClosed(t *testing.T) {
	m := newTestJob(t, 2)
	ctx, clients := t.Context(), m.joinAll()
	require.NoError(t, clients[0].Put(ctx, "k", []byte("v")))
	together(t, clients, (*Client).Barrier)
	closed := make(chan error, 1)
	go func() { closed <- clients[0].Close(ctx) }()

	var left *fabric.PeerError
	require.ErrorAs(t, clients[1].Barrier(ctx), &left)
	assert.Zero(t, left.Rank)
	value, err := clients[1].Get(ctx, 0, "k")
	require.NoError(t, err)
	assert.Equal(t, "v", string(value))
	assert.Empty(t, closed)

	require.NoError(t, clients[1].Close(ctx))
	require.NoError(t, <-closed)
	assert.Empty(t, m.endings)
	assert.ErrorIs(t, clients[1].Barrier(ctx), errClosed)
}

func TestTheEndReachesEveryOtherRank(t *testing.T) {
	abort := func(c *Client) { c.Abort(7) }
	vanish := func(c *Client) {
		c.leaving.Store(true) // so that it does not report its own end
		c.conn.Close()
	}
	for _, c := range []struct {
		rank int
		end  func(*Client)
		want string
	}{
		{0, abort, "7: rank 0 aborted"},
		{2, abort, "7: rank 2 aborted"},
		{2, vanish, "1: rank 2 was lost"},
	} {
		m := newTestJob(t, 3)
		clients := m.joinAll()
		c.end(clients[c.rank])
		assert.Error(t, clients[1].Barrier(t.Context()))
		for _, client := range clients {
			<-client.done
		}
		require.Len(t, m.endings, 2)
		assert.Contains(t, <-m.endings, c.want)
		assert.Contains(t, <-m.endings, c.want)
	}
}

func TestRefusalsGiveTheirCauseAndDisturbNobody(t *testing.T) {
	m := newTestJob(t, 2)
	clients := m.joinAll()
	for cause, change := range map[string]func(*Config){
		"that rank has already joined":           func(*Config) {},
		"the job has 3 ranks, and rank 0 says 2": func(c *Config) { c.Size = 3 },
		"the other ranks are 1 to 1":             func(c *Config) { c.Rank = 2 },
		"the other end has a different secret":   func(c *Config) { c.Secret = []byte("another") },
	} {
		cfg := m.config(1)
		change(&cfg)
		_, err := Join(t.Context(), cfg)
		assert.ErrorContains(t, err, cause)
	}
	_, err := Join(t.Context(), m.config(0))
	assert.ErrorContains(t, err, "listen")
	together(t, clients, (*Client).Barrier)
	together(t, clients, (*Client).Close)
}

func TestTimeoutTellsEveryRankWhoIsMissing(t *testing.T) {
	m := newTestJob(t, 9)
	s := m.openServer()
	patient := m.start(t.Context(), m.config(2))
	awaitMembers(t, s, 1)
	mistaken := m.config(1)
	mistaken.Size = 8
	_, err := Join(t.Context(), mistaken)
	require.Error(t, err)

	// The first rank to run out of time decides.
	hasty := m.config(6)
	nc, err := net.Dial("tcp", hasty.Addr)
	require.NoError(t, err)
	defer nc.Close()
	_, err = hasty.oob().Handshake(t.Context(), nc, 0)
	require.NoError(t, err)
	require.NoError(t, write(nc, message{kind: kindJoin, rank: 6, body: joinRequest{Size: 9}.encode()}))
	last, err := read(nc)
	require.NoError(t, err)
	assert.Contains(t, string(last.body), "of 9 ranks, missing: 1, 3-5, 7-8; refused rank 1")
	_, err = patient()
	assert.EqualError(t, err, string(last.body))
}

func TestTimeoutAlone(t *testing.T) {
	m := newTestJob(t, 3)
	cfg := m.config(0)
	cfg.Timeout = time.Millisecond
	_, err := m.start(t.Context(), cfg)()
	assert.ErrorContains(t, err, "missing: 1-2")

	// This listener hangs up, as a port forwarder does with nothing behind it.
	m = newTestJob(t, 3)
	go func() {
		for nc, err := m.listener.Accept(); err == nil; nc, err = m.listener.Accept() {
			nc.Close()
		}
	}()
	cfg = m.config(1)
	cfg.Timeout = 50 * time.Millisecond
	_, err = Join(t.Context(), cfg)
	assert.ErrorContains(t, err, "rank 0 did not answer within 50ms")
}

func TestARankMayRestartBeforeTheJobDoes(t *testing.T) {
	m := newTestJob(t, 3)
	s := m.openServer()
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		result := m.start(ctx, m.config(1))
		awaitMembers(t, s, 1)
		cancel()
		_, err := result()
		require.ErrorIs(t, err, context.Canceled)
		awaitMembers(t, s, 0)
	}
}

func TestAFinishedRankWaitsForTheNextJob(t *testing.T) {
	m := newTestJob(t, 2)
	clients := m.joinAll()
	require.NoError(t, clients[1].Close(t.Context()))
	cfg := m.config(1)
	cfg.Timeout = 50 * time.Millisecond
	_, err := Join(t.Context(), cfg)
	assert.ErrorContains(t, err, "did not answer")
	require.NoError(t, clients[0].Close(t.Context()))
}

func TestUnauthenticatedConnectionsAreDropped(t *testing.T) {
	m := newTestJob(t, 2)
	s := m.openServer()
	dial := func() net.Conn {
		nc, err := net.Dial("tcp", m.listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { nc.Close() })
		return nc
	}
	noisy := dial()
	fmt.Fprint(noisy, "GET / HTTP/1.1\r\n\r\n")
	reply, _ := io.ReadAll(noisy) // a reset drops it too
	assert.Empty(t, reply)

	oldest := dial()
	for range 256 + m.size {
		dial()
	}
	require.NoError(t, oldest.SetReadDeadline(time.Now().Add(oob.HandshakeTimeout/2)))
	_, err := oldest.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)

	ctx, cancel := context.WithCancel(t.Context())
	result := m.start(ctx, m.config(1))
	awaitMembers(t, s, 1)
	cancel()
	_, err = result()
	assert.ErrorIs(t, err, context.Canceled)
}
