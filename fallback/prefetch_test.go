package fallback_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/internal/engine/link"
)

func TestPrefetchHintFollowsItsSetting(t *testing.T) {
	for _, on := range []bool{true, false} {
		variant{fabric: "shm", setting: "WEFT_CACHE_HINTS", value: strconv.FormatBool(on)}.apply(t)
		sender, receiver := openPair(t, "shm")
		hint := sender.(link.Prefetcher).PrefetchHint()

		sent := false
		op := &fabric.Op{Envelope: fabric.Envelope{Peer: 1}, Done: func(*fabric.Op) { sent = true }}
		require.False(t, sender.Send(op), "the first send waits for the connection")
		for !sent {
			sender.Progress()
			receiver.Progress()
			runtime.Gosched()
		}
		require.NoError(t, op.Err)
		require.Equal(t, on, *hint != link.PrefetchHint{}, "whether the hint names the next frame's lines")

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, errors.Join(sender.Close(ended), receiver.Close(ended)))
	}
}
