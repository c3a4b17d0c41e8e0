package datatype

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// listed returns the elements that a layout selects, by the plainest reading of its fields.
func listed(l *Layout) []int {
	var elements []int
	for _, r := range l.runs {
		for i := range r.length {
			elements = append(elements, r.offset+i)
		}
	}
	for _, loop := range slices.Backward(l.loops) {
		inner := elements
		elements = nil
		for step := range loop.count {
			for _, i := range inner {
				elements = append(elements, step*loop.stride+i)
			}
		}
	}
	return elements
}

// drawLayout returns a layout that does not overlap itself.
func drawLayout(random *rand.Rand) *Layout {
	switch random.IntN(3) {
	case 0:
		block := 1 + random.IntN(1<<random.IntN(8))
		gaps := []int{0, 1, 2, 3, 70, 256 - block} // the last two give strides at which no loop is unrolled
		return Strided(1+random.IntN(9), block, block+gaps[random.IntN(len(gaps))])
	case 1:
		var offsets, lengths []int
		longest, rarity := 1+random.IntN(16), 1+random.IntN(32) // of the runs that are longer than one element
		for _, slot := range random.Perm(1 + random.IntN(60)) {
			length := 1
			if random.IntN(rarity) < 2 {
				length += random.IntN(longest)
			}
			offsets, lengths = append(offsets, longest*slot), append(lengths, length)
		}
		return Indexed(offsets, lengths)
	}
	var sizes, subsizes, starts []int
	for range 1 + random.IntN(4) {
		start, subsize := random.IntN(2), 1+random.IntN(4)
		sizes, subsizes, starts = append(sizes, start+subsize+random.IntN(2)), append(subsizes, subsize), append(starts, start)
	}
	return Subarray(sizes, subsizes, starts)
}

func TestAnyPartPacksAndUnpacks(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		l, elem := drawLayout(random), []int{1, 1, 2, 3, 4, 6, 8, 12, 16, 24, 40}[random.IntN(11)]
		var places []int // in the buffer, of each packed byte
		for _, i := range listed(l) {
			for b := range elem {
				places = append(places, i*elem+b)
			}
		}
		buf := make([]byte, l.extent*elem)
		for i := range buf {
			buf[i] = byte(random.Uint32())
		}
		v := View{Bytes: buf}
		require.NoError(t, v.Select(l, l.extent, elem, true))
		require.Len(t, places, v.Size(), "seed %d", seed)

		start := random.IntN(len(places)) * random.IntN(2)
		end := len(places) - random.IntN(len(places)-start+1)*random.IntN(2)
		part, want := make([]byte, end-start+1), bytes.Clone(buf)
		v.Pack(part[:end-start], start)
		require.Zero(t, part[end-start], "seed %d: the byte after the part", seed)
		for i, place := range places[start:end] {
			if part[i] != buf[place] {
				t.Fatalf("seed %d: byte %d of the part from %d is wrong", seed, i, start)
			}
			part[i]++
			want[place]++
		}
		v.Unpack(part[:end-start], start)
		require.Equal(t, want, buf, "seed %d", seed)
	}
}

func TestLayoutsHaveTheFewestRunsAndLoops(t *testing.T) {
	require.Equal(t, []run{{2, 7, 0}, {0, 1, 7}}, Indexed([]int{2, 0, 5, 0}, []int{3, 0, 4, 1}).runs)
	require.Equal(t, []loop{{count: 12, stride: 5, elements: 2}}, Subarray([]int{3, 4, 5}, []int{3, 4, 2}, []int{0, 0, 1}).loops)
}

// BenchmarkColumn sets blocks of one element beside the loops that a program would write.
func BenchmarkColumn(b *testing.B) {
	benchmarkColumn[byte](b)
	benchmarkColumn[float32](b)
	benchmarkColumn[float64](b)
	benchmarkColumn[[3]float32](b)
	benchmarkColumn[complex128](b)
	benchmarkColumn[[3]float64](b)
}

func benchmarkColumn[T any](b *testing.B) {
	for _, shape := range []struct{ count, stride int }{{1000, 2}, {500, 502}, {500, 512}, {1 << 16, 16}} {
		buf, column := make([]T, shape.count*shape.stride), make([]T, shape.count)
		clear(buf) // so that its pages are its own
		var offsets []int
		for i := range column {
			offsets = append(offsets, i*shape.stride)
		}
		strided, indexed := View{Bytes: Bytes(buf)}, View{Bytes: Bytes(buf)}
		require.NoError(b, strided.Select(Strided(shape.count, 1, shape.stride), len(buf), Size[T](), true))
		require.NoError(b, indexed.Select(Indexed(offsets, slices.Repeat([]int{1}, shape.count)), len(buf), Size[T](), true))
		run := func(way string, move func()) {
			b.Run(fmt.Sprintf("%dB/%dx%d/%s", Size[T](), shape.count, shape.stride, way), func(b *testing.B) {
				for b.Loop() {
					move()
				}
			})
		}
		run("gather", func() { gather(column, buf, shape.stride) })
		run("Pack", func() { strided.Pack(Bytes(column), 0) })
		run("PackIndexed", func() { indexed.Pack(Bytes(column), 0) })
		run("scatter", func() { scatter(column, buf, shape.stride) })
		run("Unpack", func() { strided.Unpack(Bytes(column), 0) })
		run("UnpackIndexed", func() { indexed.Unpack(Bytes(column), 0) })
	}
}

func gather[T any](column, buf []T, stride int) {
	for i := range column {
		column[i] = buf[i*stride]
	}
}

func scatter[T any](column, buf []T, stride int) {
	for i := range column {
		buf[i*stride] = column[i]
	}
}

// BenchmarkMesh unpacks and packs the scattered runs of an unstructured mesh's halo.
func BenchmarkMesh(b *testing.B) {
	const count = 4000
	for _, elem := range []int{4, 8, 24} {
		for _, length := range []struct{ least, most int }{{1, 1}, {3, 3}, {5, 5}, {1, 4}, {1, 32}} {
			random := rand.New(rand.NewPCG(1, 0))
			var offsets, lengths []int
			for end := 0; len(offsets) < count; {
				offsets, lengths = append(offsets, end+1), append(lengths, length.least+random.IntN(length.most-length.least+1))
				end += 1 + lengths[len(lengths)-1]
			}
			l := Indexed(offsets, lengths)
			v := View{Bytes: make([]byte, l.extent*elem)}
			require.NoError(b, v.Select(l, l.extent, elem, true))
			packed := make([]byte, v.Size())
			b.Run(fmt.Sprintf("%dB/%d-%d", elem, length.least, length.most), func(b *testing.B) {
				for b.Loop() {
					v.Unpack(packed, 0)
					v.Pack(packed, 0)
				}
			})
		}
	}
}
