package shm

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/engine/link"
)

func newRings(t *testing.T) (sender, receiver ring) {
	t.Helper()
	file, mem, err := createSegment(segmentSize(minRingSize))
	require.NoError(t, err)
	t.Cleanup(func() {
		file.Close()
		mem.Close()
	})
	ringStateIn(mem).tail.Store(firstPosition)
	return ringIn(mem, minRingSize), ringIn(mem, minRingSize)
}

// Each payload is made of the sequence flags that its lines will be expected to have on
// the next lap, which is the worst that a program could send.
func TestRingAgreesWithAQueue(t *testing.T) {
	sender, receiver := newRings(t)
	random := rand.New(rand.NewPCG(3, 4))
	sizes := []int{0, 1, shortPayload, shortPayload + 1, lineSize, lineSize + 1, 1000, frameSize - 1, frameSize}
	var queue [][]byte
	var sent, received uint64

	for round := range 4000 {
		sizes := sizes
		if round%400 > 100 { // for laps with no long record
			sizes = sizes[:3]
		}
		for range random.IntN(24) {
			payload := make([]byte, sizes[random.IntN(len(sizes))])
			for at := range payload {
				payload[at] = byte(at + round)
			}
			for at := 0; at+4 <= len(payload); at += lineSize {
				binary.LittleEndian.PutUint32(payload[at:], sender.next+1+uint32(at/lineSize)+sender.mask+1)
			}
			if !sender.hasRoom(len(payload)) {
				require.Greater(t, sender.next-receiver.next, sender.mask/2, "a ring that is half empty has no room")
				break
			}
			if h := (link.Header{Word: sent, ID: ^sent}); len(payload) <= shortPayload {
				sender.draftShort(h, payload).publish()
			} else {
				d := sender.draftLong(h, len(payload))
				copy(d.record.long[:], payload)
				d.publish()
			}
			queue = append(queue, payload)
			sent++
		}
		for range min(random.IntN(24), len(queue)) {
			require.True(t, receiver.ready())
			rec, n := receiver.read()
			require.Equal(t, link.Header{Word: received, ID: ^received}, rec.header)
			require.Equal(t, queue[0], rec.payload(n))
			if receiver.mustRelease() {
				receiver.release()
			}
			queue = queue[1:]
			received++
		}
		require.Equal(t, len(queue) > 0, receiver.ready())
	}
	require.Less(t, sender.next, uint32(firstPosition), "the position has not wrapped")
}

// Whatever a sender leaves in a ring, wherever the receiver is, every frame lies
// within the segment.
func FuzzRing(f *testing.F) {
	const lines = minRingSize / lineSize
	for _, length := range []uint32{0, shortPayload, shortPayload + 1, frameSize, frameSize + 1, 1<<32 - 1} {
		f.Add(uint32(lines-1), binary.LittleEndian.AppendUint32(nil, length))
		f.Add(uint32(firstPosition), bytes.Repeat(binary.LittleEndian.AppendUint32(nil, length), 20))
	}
	f.Fuzz(func(t *testing.T, position uint32, lengths []byte) {
		_, r := newRings(t)
		end := uintptr(r.records.first) + uintptr(segmentSize(minRingSize)-pageSize)
		for r.next = position; len(lengths) >= 4; lengths = lengths[4:] {
			length, start := binary.LittleEndian.Uint32(lengths), r.next
			r.at(start).flag.Store(uint64(length)<<32 | uint64(start))
			require.True(t, r.ready())
			rec, n := r.read()
			require.Equal(t, int(length), n)
			if n > frameSize {
				return
			}
			payload := rec.payload(n)
			require.Equal(t, linesFor(int(length)), r.next-start)
			require.True(t, length == 0 || addressOf(payload)+uint64(length) <= uint64(end))
		}
	})
}
