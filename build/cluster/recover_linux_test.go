package cluster_test

import (
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/proctest"
)

// TestRecovery has the resilient example go on when the network fails silently. The cases mostly
// wait, so they run side by side.
func TestRecovery(t *testing.T) {
	proctest.Need(t, "nft")
	var running sync.WaitGroup
	for name, test := range map[string]func(*testing.T){"a host is lost": testLostHost, "two hosts lose each other": testLostPath} {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// solveThrough starts the example, and calls fail while its first rank is stopped, so that it cannot
// finish first. It returns the job, and the checksum that is due.
func solveThrough(t *testing.T, places []*host, fail func(job)) (job, string) {
	args := []string{static(t, "resilient"), "-size", "24", "-steps", "10000", "-every", "100"}
	want := checksum.FindString(places[0].run(args...))
	require.NotEmpty(t, want)
	j := meet(places, slices.Concat(keepingGoing, impatient, []string{"WEFT_CONNECT_TIMEOUT=5s"}), args...)
	j[0].await("starting from step 0")
	require.NoError(t, j[0].cmd.Process.Signal(syscall.SIGSTOP))
	fail(j)
	_ = j[0].cmd.Process.Signal(syscall.SIGCONT) // it may have been killed
	return j, want
}

// drop makes a host drop the packets that arrive and fit a rule.
func (h *host) drop(rule string) {
	h.run("nft", "add table inet cut; add chain inet cut in { type filter hook input priority 0; }; add rule inet cut in "+rule+" drop")
}

// No packet tells the others of its end. It has rank 0, which also holds the TCP store.
func testLostHost(t *testing.T) {
	hosts := newCluster(t, 3)
	j, want := solveThrough(t, twice(hosts), func(j job) {
		hosts[0].ip("link set eth0 down")
		for _, p := range j[:2] {
			require.NoError(t, p.cmd.Process.Kill())
		}
	})
	output := j[2:].succeed()
	assert.Contains(t, output, "4 ranks are left")
	assert.Equal(t, []string{want}, checksum.FindAllString(output, -1), output)
}

// Both live, and the other two hosts reach them both. One or both must be left out.
func testLostPath(t *testing.T) {
	hosts := newCluster(t, 4)
	j, want := solveThrough(t, hosts, func(job) {
		hosts[0].drop("ip saddr 10.77.0.2")
		hosts[1].drop("ip saddr 10.77.0.1")
	})
	output, leftOut := j[2:].succeed(), 0
	for _, p := range j[:2] {
		if p.finish() != 0 {
			leftOut++
			assert.Contains(t, p.String(), "the other ranks have left it out")
		}
		output += p.String()
	}
	assert.NotZero(t, leftOut, output)
	assert.Equal(t, []string{want}, checksum.FindAllString(output, -1), output)
}
