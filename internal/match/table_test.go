package match

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Programs count through tags in steps of any size, and receive one tag from every rank.
func TestTableSpreadsRegularKeys(t *testing.T) {
	const keys = 5000
	for shift := range 64 - 13 {
		for _, odd := range []Key{1, 3, 125} {
			var tab table[int]
			for i := range Key(keys) {
				tab.push(i*odd<<shift, new(int))
			}
			visits := 0
			for _, first := range tab.buckets {
				for i, depth := first, 1; i != 0; i, depth = tab.slots[i].next, depth+1 {
					visits += depth
				}
			}
			require.Less(t, visits, 2*keys, "slots visited to find each key, in steps of %d << %d", odd, shift)
		}
	}
}

// Enough keys to make the table grow, collide and reuse its slots.
func TestTableAgainstMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.Uint64(), 8, 40).Draw(t, "keys")
		var tab table[int]
		want := map[Key]*int{}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(keys)-1), 40, 80).Draw(t, "toggles") {
			if k := Key(keys[i]); want[k] == nil {
				want[k] = new(int)
				require.Nil(t, tab.push(k, want[k]))
			} else {
				delete(want, k)
				tab.setHead(tab.find(k), nil)
			}
			for _, k := range keys {
				var got *int
				if i := tab.find(Key(k)); i >= 0 {
					got = tab.slots[i].head
				}
				if got != want[Key(k)] {
					t.Fatalf("key %#x has %p, not %p", k, got, want[Key(k)])
				}
			}
		}
		require.Len(t, want, tab.used)
	})
}
