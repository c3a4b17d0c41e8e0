package cluster_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/fabric/comm"
)

// jumboHosts returns two hosts whose switch drops their large frames without a word,
// so that the handshake and the probes pass, and a large message does not.
func jumboHosts(t *testing.T) (hosts []*host, hub *host) {
	hosts = newHosts(t, 2)
	hub = wire(hosts, "eth0", "10.77.0.%d/24")
	for _, h := range hosts {
		h.ip("link set eth0 mtu 9000 gso_max_segs 1") // a veth passes an unsegmented packet of any size
	}
	return hosts, hub
}

func TestPathMTUBelowTheHosts(t *testing.T) {
	for name, c := range map[string]struct {
		step     string
		sender   int
		firstHop int // its MTU; a drop there can silence the sender altogether
		cause    string
	}{
		"from rank 0":      {"send up", 0, 9000, "the path's MTU"},
		"from rank 1":      {"send down", 1, 9000, "the path's MTU"},
		"at the first hop": {"send up", 0, 1500, "MTU 9000"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts, hub := jumboHosts(t)
			hub.ip("link set eth0port%d mtu %d", c.sender, c.firstHop)
			j := meet(hosts, impatient, underMain(t, c.step)...)
			for rank, p := range j {
				assert.Equal(t, 1, p.finish(), "rank %d: %v", rank, p)
				assert.Regexp(t, fmt.Sprintf(`rank %d failed: .*10\.77\.0\.%d:\d+ by eth0`, 1-rank, 2-rank), p.String())
			}
			assert.Contains(t, j[c.sender].String(), c.cause)
		})
	}
}

// The launcher sees two ranks that exit in good order, and no call of theirs fails.
func TestALossUnderALauncherIsNotSilent(t *testing.T) {
	t.Parallel()
	hosts, hub := jumboHosts(t)
	hub.ip("link set eth0port0 mtu 9000")
	output := onTwoHosts(t, hosts, underMain(t, "send unasked")).succeed()
	assert.Regexp(t, `WARN.*the path's MTU.*10\.77\.0\.2:\d+ by eth0`, output)
}

// sendUnasked sends a message that no receive waits for.
func sendUnasked(ctx context.Context, job *comm.Job) error {
	if job.World().Rank() != 0 {
		return nil
	}
	return comm.Send(ctx, job.World(), make([]byte, 20_000), 1, 0, comm.Buffered)
}

// sendOnce makes a step of one message, which fits the sender's socket.
func sendOnce(from, to int) step {
	return func(ctx context.Context, job *comm.Job) (err error) {
		world, message := job.World(), make([]byte, 100_000)
		if world.Rank() == from {
			return comm.Send(ctx, world, message, to, 0, comm.Sync)
		}
		_, err = comm.Recv(ctx, world, message, from, 0)
		return err
	}
}
