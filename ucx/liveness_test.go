//go:build ucx && linux && cgo

package ucx_test

// Jobs that are large enough for most pairs of ranks to have no liveness connection.

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/hosttest"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/ucx"
)

// onHosts returns the environment of a job whose ranks fill network namespaces in blocks.
func onHosts(t *testing.T, ranks, hosts int) []string {
	env := []string{"UCX_MEM_EVENTS=n", "WEFT_SPIN=0"}
	if hosts == 1 {
		return append(env, "UCX_TLS=self,sm")
	}
	pids, networks := hosttest.Networks(t, hosts), make([]int, ranks)
	for rank := range ranks {
		networks[rank] = pids[rank*hosts/ranks]
	}
	return append(env, hosttest.Place(networks...), "UCX_TLS=self,sm,tcp", "UCX_NET_DEVICES=eth0", hosttest.Ports)
}

func TestLivenessSocketsFollowTheLogarithm(t *testing.T) {
	const ranks = 64
	for _, hosts := range []int{1, 4} {
		t.Run(fmt.Sprint("hosts=", hosts), func(t *testing.T) {
			if !proctest.IsRank() {
				result := proctest.Try(t, ranks, proctest.Options{Env: onHosts(t, ranks, hosts), Timeout: 10 * time.Minute})
				require.Zero(t, result.Status, "%v", result)
				return
			}
			hosttest.Enter(t)
			hosttest.RequireFewLivenessSockets(t, "ucx")
		})
	}
}

// A member is one rank of a job. It uses the bare fabric, since comm spreads the news of a failure by itself.
type member struct {
	fabric.Fabric
	t       *testing.T
	session bootstrap.Session
	rank    int
	pids    []int
	failed  []int
}

func join(t *testing.T) *member {
	hosttest.Enter(t)
	session, err := bootstrap.Open(t.Context())
	require.NoError(t, err)
	cfg := config(session)
	m := &member{t: t, session: session, rank: cfg.Rank}
	cfg.Failed = func(err *fabric.PeerError) { m.failed = append(m.failed, err.Rank) }
	require.NoError(t, session.Put(t.Context(), "pid", fmt.Append(nil, os.Getpid())))
	m.Fabric, err = ucx.Open(t.Context(), cfg)
	require.NoError(t, err)
	return m
}

func joinAndTalk(t *testing.T) *member {
	m := join(t)
	var calls []*call
	for peer := range m.session.Identity().Size {
		text, err := m.session.Get(t.Context(), peer, "pid")
		require.NoError(t, err)
		pid, err := strconv.Atoi(string(text))
		require.NoError(t, err)
		m.pids = append(m.pids, pid)
		send, recv := newCall(peer, nil), newCall(peer, nil)
		send.done, recv.done = m.Send(&send.Op), m.Recv(&recv.Op)
		calls = append(calls, send, recv)
	}
	for _, c := range calls {
		m.until(func() bool { return c.done })
		require.NoError(t, c.Err)
	}
	m.barrier()
	return m
}

func (m *member) until(done func() bool) {
	for !done() {
		if !m.Progress() {
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (m *member) barrier() {
	result := make(chan error, 1)
	go func() { result <- m.session.Barrier(m.t.Context()) }()
	m.until(func() bool { return len(result) > 0 })
	require.NoError(m.t, <-result)
}

func (m *member) awaitFailure(peer int) error {
	err := blocking(m)(m.Recv, peer, nil)
	require.ErrorIs(m.t, err, fabric.ErrPeerFailed)
	return err
}

func (m *member) close() {
	require.NoError(m.t, m.Close(m.t.Context()))
	require.NoError(m.t, m.session.Close(m.t.Context()))
}

// requireSurvivors runs a job that loses ranks, and checks how many pass the test.
func requireSurvivors(t *testing.T, ranks, survivors int, env []string) {
	result := proctest.Try(t, ranks, proctest.Options{KeepGoing: true, Env: env, Timeout: 5 * time.Minute})
	require.Equal(t, survivors, strings.Count(result.Stdout, "] PASS"), "%v", result)
}

// Ranks 0 and 5 of 16 are not neighbours. Every other rank is stopped when rank 5 dies.
func TestDeathAmongStoppedRanks(t *testing.T) {
	const ranks, victim = 16, 5
	if !proctest.IsRank() {
		requireSurvivors(t, ranks, ranks-1, append(onHosts(t, ranks, 1), "WEFT_PEER_TIMEOUT=3s"))
		return
	}
	m := joinAndTalk(t)
	do := blocking(m)
	if m.rank != 0 {
		require.NoError(t, do(m.Send, 0, nil))
		require.NoError(t, do(m.Recv, 0, nil))
		_ = m.awaitFailure(victim)
		m.close()
		return
	}
	signal := func(s syscall.Signal) {
		for peer := 1; peer < ranks; peer++ {
			if s == syscall.SIGSTOP || peer != victim {
				require.NoError(t, syscall.Kill(m.pids[peer], s))
			}
		}
	}
	for peer := 1; peer < ranks; peer++ {
		require.NoError(t, do(m.Recv, peer, nil))
	}
	signal(syscall.SIGSTOP)
	require.NoError(t, syscall.Kill(m.pids[victim], syscall.SIGKILL))
	m.until(func() bool { return len(m.failed) > 0 })
	signal(syscall.SIGCONT)
	require.Equal(t, []int{victim}, m.failed)
	for peer := 1; peer < ranks; peer++ {
		if peer != victim {
			require.NoError(t, do(m.Send, peer, nil))
		}
	}
	m.close()
}

// The second of four hosts is lost, with its four ranks.
func TestLossOfAHost(t *testing.T) {
	const ranks, hosts = 16, 4
	victims := []int{4, 5, 6, 7}
	for _, how := range []string{"killed", "silent"} {
		t.Run(how, func(t *testing.T) {
			if !proctest.IsRank() {
				proctest.Need(t, "nft")
				requireSurvivors(t, ranks, ranks-len(victims), append(onHosts(t, ranks, hosts), "WEFT_PEER_TIMEOUT=5s", "UCX_TCP_KEEPIDLE=1000s"))
				return
			}
			m := joinAndTalk(t)
			if m.rank == victims[0] && how == "silent" {
				hosttest.Shell(t, `nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; policy drop; }
					add chain inet cut out { type filter hook output priority 0; policy drop; }'`)
			}
			if how == "silent" {
				m.barrier()
			}
			if m.rank*hosts/ranks == 1 {
				require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
				select {}
			}
			for _, victim := range victims {
				if err := m.awaitFailure(victim); how == "silent" {
					require.ErrorContains(t, err, "WEFT_PEER_TIMEOUT")
				}
			}
			// The survivors close at different times, and none takes that for a failure.
			for peer := range m.rank {
				_ = m.awaitFailure(peer)
			}
			require.ElementsMatch(t, victims, m.failed)
			m.close()
		})
	}
}

// The kernel drops the calls to a stopped rank whose backlog is full, and keeps its connections.
// Here a firewall does the same to the second of two hosts. Ranks 0 and 5 of 8 are not neighbours.
func TestDroppedCallsAreNoFailure(t *testing.T) {
	const ranks, timeout = 8, 3 * time.Second
	if !proctest.IsRank() {
		proctest.Need(t, "nft")
		requireSurvivors(t, ranks, ranks, append(onHosts(t, ranks, 2), fmt.Sprint("WEFT_PEER_TIMEOUT=", timeout)))
		return
	}
	m := join(t)
	do := blocking(m)
	if m.rank < ranks/2 { // so that each has been seen to reach the other host
		require.NoError(t, do(m.Send, m.rank+ranks/2, nil))
	} else {
		require.NoError(t, do(m.Recv, m.rank-ranks/2, nil))
	}
	m.barrier()
	if m.rank == 4 {
		hosttest.Shell(t, `nft 'add table inet full; add chain inet full in { type filter hook input priority 0; }
			add rule inet full in tcp dport %s tcp flags == syn drop'`, strings.TrimPrefix(hosttest.Ports, "WEFT_PORTS="))
	}
	m.barrier()
	switch m.rank {
	case 0:
		require.NoError(t, do(m.Send, 5, nil))
	case 4:
		time.Sleep(3 * timeout) // a dial tries two addresses, each for the timeout
		hosttest.Shell(t, "nft delete table inet full")
	case 5:
		require.NoError(t, do(m.Recv, 0, nil))
	}
	m.barrier()
	require.Empty(t, m.failed)
	m.close()
}
