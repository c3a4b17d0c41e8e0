package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
)

const peerTimeout = 3 * time.Second

var impatient = []string{fmt.Sprint("WEFT_PEER_TIMEOUT=", peerTimeout)}

// The cases mostly wait, so they run side by side.
func TestSilence(t *testing.T) {
	proctest.Need(t, "nft")
	hosts := func(t *testing.T) []*host {
		hosts := newCluster(t, 2)
		for _, h := range hosts { // so that less than a rank's credit fills a connection
			h.run("sh", "-ec", `for f in rmem wmem; do echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_$f; done`)
		}
		return hosts
	}
	cases := map[string]func(*testing.T, []*host){
		"partition while idle":          func(t *testing.T, hosts []*host) { testPartition(t, hosts, "idle") },
		"partition with data in flight": func(t *testing.T, hosts []*host) { testPartition(t, hosts, "swap") },
		"partition with no launcher":    testPartitionWithNoLauncher,
	}
	if !testing.Short() {
		cases["a stopped rank is not dead"] = testStoppedRank
		cases["partition from a stopped rank"] = testPartitionFromAStoppedRank
	}
	var running sync.WaitGroup
	for name, test := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, hosts(t)) }) })
	}
	running.Wait()
}

// partition makes the hosts drop all that comes from each other. It returns a
// function to call when that has been noticed.
func partition(t *testing.T, hosts []*host) (noticed func()) {
	for _, h := range hosts {
		h.drop("iifname eth0")
	}
	began := time.Now()
	return func() {
		t.Logf("noticed after %v", time.Since(began).Round(100*time.Millisecond))
		// The margin is for a loaded machine. The kernel alone would take minutes.
		assert.Less(t, time.Since(began), 10*peerTimeout)
	}
}

// onTwoHosts starts a rank on each of two hosts, under a launcher that no
// partition cuts off.
func onTwoHosts(t *testing.T, hosts []*host, program []string) *process {
	enter := script(t, fmt.Sprintf("[ $PMI_RANK = 0 ] && exec \"$@\"\nexec %s \"$@\"\n", strings.Join(hosts[1].command(), " ")))
	return hosts[0].start(impatient, append([]string{static(t, "weft"), "run", "-n", "2", "-keep-going", enter}, program...)...)
}

// keepGoing is onTwoHosts for a step made by outlive, and returns once that has begun.
func keepGoing(t *testing.T, hosts []*host, step string) *process {
	p := onTwoHosts(t, hosts, rank(t, step))
	p.await("rank 0 is process")
	p.await("rank 1 is process")
	return p
}

func testPartition(t *testing.T, hosts []*host, step string) {
	p := keepGoing(t, hosts, step)
	noticed := partition(t, hosts)
	p.await("rank 0 has lost rank 1")
	p.await("rank 1 has lost rank 0")
	noticed()
}

// stopRank stops rank 1 of a stream until its connection has been full for twice
// the timeout.
func stopRank(t *testing.T, p *process, sender *host) (resume func()) {
	pid, err := strconv.Atoi(regexp.MustCompile(`rank 1 is process (\d+)`).FindStringSubmatch(p.String())[1])
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	resume = func() { _ = syscall.Kill(pid, syscall.SIGCONT) } // it may have exited
	t.Cleanup(resume)
	time.Sleep(2 * peerTimeout)
	require.Contains(t, sender.run("ss", "--tcp", "--numeric", "--options"), "persist", "the window is not zero: %v", p)
	return resume
}

func testStoppedRank(t *testing.T, hosts []*host) {
	j := meet(hosts, impatient, rank(t, "stream")...)
	j.await("is process")
	stopRank(t, j[1], hosts[0])()
	assert.NotContains(t, j.succeed(), "lost")
}

func testPartitionFromAStoppedRank(t *testing.T, hosts []*host) {
	p := keepGoing(t, hosts, "stream")
	resume := stopRank(t, p, hosts[0])
	require.NotContains(t, p.String(), "lost")
	noticed := partition(t, hosts)
	p.await("rank 0 has lost rank 1")
	noticed()
	resume()
	p.await("rank 1 has lost rank 0")
}

// The ranks make no call, so it is the TCP store that notices.
func testPartitionWithNoLauncher(t *testing.T, hosts []*host) {
	j := meet(hosts, impatient, rank(t, "pause")...)
	j.await("paused")
	noticed := partition(t, hosts)
	j[0].await("rank 1 was lost")
	j[1].await("connection to rank 0 was lost")
	j[1].await("10.77.0.1:7400 by eth0")
	noticed()
	for _, p := range j {
		<-p.done
		assert.Equal(t, 1, p.finish())
	}
}

// outlive makes a step for a job of two, which reports the loss of the other rank.
func outlive(talk func(ctx context.Context, world *comm.Team, peer int) error) step {
	return func(ctx context.Context, job *comm.Job) error {
		world := job.World()
		if err := comm.Barrier(ctx, world); err != nil {
			return err
		}
		fmt.Printf("rank %d is process %d\n", world.Rank(), os.Getpid())
		err := talk(ctx, world, 1-world.Rank())
		if lost := (*comm.PeerError)(nil); errors.As(err, &lost) {
			fmt.Printf("rank %d has lost rank %d: %v\n", world.Rank(), lost.Rank, err)
			return nil
		}
		return err
	}
}

func idle(ctx context.Context, world *comm.Team, peer int) error {
	_, err := comm.Recv[byte](ctx, world, nil, peer, 0)
	return err
}

// swap sends both ways without waiting, so that each side has data unacknowledged.
func swap(ctx context.Context, world *comm.Team, peer int) error {
	for range time.Tick(10 * time.Millisecond) {
		if err := comm.Send(ctx, world, []int{0}, peer, 0); err != nil {
			return err
		}
	}
	return nil
}

// stream sends numbered messages from rank 0 to rank 1, until rank 0's input ends.
func stream(ctx context.Context, world *comm.Team, peer int) error {
	const more, last = 0, 1
	message := make([]int, 512)
	if world.Rank() == 1 {
		for i := 0; ; i++ {
			status, err := comm.Recv(ctx, world, message, peer, comm.AnyTag)
			if err != nil || status.Tag == last {
				return err
			}
			if message[0] != i {
				return fmt.Errorf("message %d came in place %d", message[0], i)
			}
		}
	}
	input, end := context.WithCancel(ctx)
	go func() {
		defer end()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	for ; input.Err() == nil; message[0]++ {
		if err := comm.Send(ctx, world, message, peer, more); err != nil {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return comm.Send(ctx, world, message, peer, last)
}
