package stress

import (
	"bytes"
	"encoding/binary"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/internal/proctest"
	"github.com/weft-hpc/weft/internal/settings"
)

// TestFlood sends more than WEFT_UNMATCHED_LIMIT to a rank that is asleep.
func TestFlood(t *testing.T) {
	const size, memoryCap = 1 << 10, 256_000_000
	count := sized(20<<10, 80<<10, 2<<20)
	if testing.Short() {
		t.Setenv("WEFT_UNMATCHED_LIMIT", "4MiB")
	}
	set, err := settings.Load()
	require.NoError(t, err)
	eachPureGoFabric(t, func(t *testing.T, fabric string) {
		if !proctest.IsRank() {
			r := proctest.Try(t, 2, proctest.Options{Timeout: largeJobTime})
			require.Zero(t, r.Status, r)
			t.Log(r.Stdout)
			return
		}
		ctx, job := t.Context(), join(t, fabric)
		world, message, got := job.World(), noise(size), make([]byte, size)
		var watcher sync.WaitGroup
		if world.Rank() == 0 {
			watcher.Go(func() { // it tells the receiver once a message has had to wait
				for sentOnRequest(job) == 0 && ctx.Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
				assert.NoError(t, comm.Send[byte](ctx, world, nil, 1, 1))
			})
		} else {
			_, err = comm.Recv[byte](ctx, world, nil, 0, 1)
			require.NoError(t, err)
			for job.Stats().PeakUnmatchedBytes < set.UnmatchedLimit {
				time.Sleep(10 * time.Millisecond)
			}
			time.Sleep(time.Duration(sized(50, 200, 5000)) * time.Millisecond)
			require.Less(t, job.Stats().PeakUnmatchedBytes, set.UnmatchedLimit+8<<20)
		}

		began := time.Now()
		for i := range count {
			binary.LittleEndian.PutUint64(message, uint64(i))
			if world.Rank() == 0 {
				err = comm.Send(ctx, world, message, 1, 0)
			} else if _, err = comm.Recv(ctx, world, got, 0, 0); err == nil && !bytes.Equal(message, got) {
				t.Fatalf("message %d came in place %d, or is damaged", binary.LittleEndian.Uint64(got), i)
			}
			if err != nil {
				t.Fatal(err)
			}
		}

		if world.Rank() == 0 {
			// Once the receiver has caught up, messages go unasked again.
			watcher.Wait()
			asked := sentOnRequest(job)
			t.Logf("%d of %d messages waited for the receiver", asked, count)
			require.Less(t, asked, int64(count/100))
		} else {
			t.Logf("received at %.0f MB/s", float64(count*size)/1e6/time.Since(began).Seconds())
		}
		peak := memoryStatus(t, "VmHWM")
		t.Logf("at most %d MB were resident", peak/1e6)
		if !raceEnabled { // whose shadow is several times the memory
			require.Less(t, peak, memoryCap)
		}
		require.NoError(t, job.Close(ctx))
	})
}

// sentOnRequest counts the messages that have waited for their receiver.
func sentOnRequest(job *comm.Job) (n int64) {
	for _, traffic := range job.Stats().Sent {
		if traffic.Protocol != "eager" {
			n += traffic.Messages
		}
	}
	return n
}
