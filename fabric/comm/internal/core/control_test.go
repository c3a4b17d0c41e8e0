package core_test

import (
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
	"github.com/weft-hpc/weft/fabric/comm"
	"github.com/weft-hpc/weft/fabric/comm/internal/core"
	"github.com/weft-hpc/weft/internal/bufpool"
	_ "github.com/weft-hpc/weft/internal/proctest" // for its checks of the calling rules
)

// The kinds on the wire that have sizes and offsets in them, and more than there are in all.
const kindPost, kindAccess, kindAgreement, maxKinds = 6, 8, 16, 24

// The kinds that end the world's calls, if they are well formed: leave out, revoke, and an agreement.
var endingKinds = []core.ControlKind{13, 14, kindAgreement}

var errEnough = errors.New("the test is over")

// Whatever a control message says, its receiver lives, and messages still arrive, unless it says
// that they should not.
func FuzzControlMessage(f *testing.F) {
	const world, huge = 1, math.MaxUint64
	add := func(kind uint8, h core.Header, payload int) { f.Add(kind, h.Encode(make([]byte, payload)).Bytes) }
	for kind := range uint8(maxKinds) {
		f.Add(kind, []byte{1})
		add(kind, core.Header{world, 0, 0, 8}, 8)
		add(kind, core.Header{world, 0, huge, huge}, 0)
		add(kind, core.Header{huge, huge, 1, 1}, core.MaxInline+1)
	}
	add(kindPost, core.Header{world, 0, 0, huge}, 0)
	add(kindPost, core.Header{world, 0, 0, 1 << 60}, 0)
	for window := range uint64(5) {
		for action := range uint64(6) {
			add(kindAccess, core.Header{window, action, 3, 5}, 5)
			add(kindAccess, core.Header{window, action, 8, 4096}, 0)
		}
	}
	for label := range uint64(128) {
		add(kindAgreement, core.Header{world, 0, 1<<24 | label, label % 3}, 4)
	}
	f.Fuzz(func(t *testing.T, kind uint8, wire []byte) {
		if kind == kindPost && len(wire) >= 32 {
			if size := binary.LittleEndian.Uint64(wire[24:]); size > 1<<24 && size < 1<<48 {
				t.Skip("a post of that size may be real, and takes its memory")
			}
		}
		err := comm.Local(t.Context(), 2, func(ctx context.Context, world *comm.Team) error {
			return forge(ctx, world, core.ControlKind(kind), wire)
		}, comm.WithLogger(slog.New(slog.DiscardHandler)))
		require.EqualError(t, err, "rank 1: "+errEnough.Error())
	})
}

// forge has rank 0 send rank 1 any bytes as a control message, then a message in the place
// of a payload, and then one of the program's. Rank 1 has a handler, and windows 1 to 3 of
// different elements.
func forge(ctx context.Context, world *comm.Team, kind core.ControlKind, wire []byte) error {
	_, words := comm.NewWindow[uint64](ctx, world, 1024)
	_, triples := comm.NewWindow[[3]uint32](ctx, world, 16)
	_, empties := comm.NewWindow[struct{}](ctx, world, 16)
	handler := world.Handle(0, func(context.Context, int, []byte) error { return nil })
	if err := errors.Join(words, triples, empties, handler); err != nil {
		return err
	}
	unlessEnded := func(err error) error {
		if slices.Contains(endingKinds, kind) && (errors.Is(err, comm.ErrRevoked) || errors.Is(err, comm.ErrPeerFailed)) {
			return nil
		}
		return err
	}
	if world.Rank() == 1 {
		_, err := comm.Sendrecv[byte](ctx, world, nil, 0, 0, nil, 0, 0)
		return errors.Join(unlessEnded(err), errEnough) // a forged post would keep Close counting
	}
	if _, err := comm.Recv[byte](ctx, world, nil, 1, 0); err != nil {
		return err
	}
	w := (*core.Team)(world).Worker()
	w.Lock()
	w.SendAndFree(kind.To(1), bufpool.Copy(wire), fabric.Sync)
	w.SendAndFree(core.ControlEnvelope(1, core.ChannelPayload), bufpool.Copy(make([]byte, 4096)), 0)
	w.Unlock()
	return unlessEnded(comm.Send[byte](ctx, world, nil, 1, 0))
}

func TestControlMessagesOfAnyLengthArriveWholeAndInOrder(t *testing.T) {
	require.NoError(t, comm.Local(t.Context(), 1, func(ctx context.Context, world *comm.Team) error {
		w := (*core.Team)(world).Worker()
		w.Lock()
		defer w.Unlock()
		var sent, received []string
		keep := func(_ int, _ core.Header, payload []byte) bool {
			received = append(received, string(payload))
			return true
		}
		w.HandleControl(maxKinds, keep)
		assert.Panics(t, func() { w.HandleControl(maxKinds, keep) }, "a second handler")
		text := strings.Repeat("abcdefghijk", core.MaxInline)
		for _, length := range []int{core.MaxInline, core.MaxInline + 1, 0, 3 * core.MaxInline, 1} {
			sent = append(sent, text[:length])
			w.SendControl(0, maxKinds, core.Header{}, []byte(text[:length]), 0)
		}
		err := w.Wait(ctx, &w.Activity, func() bool { return len(received) == len(sent) }, nil)
		assert.Equal(t, sent, received)
		return err
	}))
}
