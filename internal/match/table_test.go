package match

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// Enough keys to make the table grow, collide and close holes around its end.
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
