package match

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/fabric"
)

func TestPostedAgreesWithSlice(t *testing.T) {
	envelopes := func(lowest int) *rapid.Generator[fabric.Envelope] {
		return rapid.Custom(func(t *rapid.T) fabric.Envelope {
			return fabric.Envelope{Peer: rapid.IntRange(lowest, 1).Draw(t, "peer"), Tag: rapid.IntRange(lowest, 1).Draw(t, "tag")}
		})
	}
	rapid.Check(t, func(t *rapid.T) {
		var q Posted
		var want []*fabric.Op
		t.Repeat(map[string]func(*rapid.T){
			"post": func(t *rapid.T) {
				for _, env := range rapid.SliceOfN(envelopes(-1), 1, 4).Draw(t, "selectors") {
					want = append(want, &fabric.Op{Envelope: env})
					q.Post(want[len(want)-1])
				}
			},
			"post first": func(t *rapid.T) {
				want = slices.Insert(want, 0, &fabric.Op{Envelope: envelopes(-1).Draw(t, "selector")})
				q.PostFirst(want[0])
			},
			"remove": func(t *rapid.T) {
				require.False(t, q.Remove(new(fabric.Op)))
				if len(want) > 0 {
					i := rapid.IntRange(0, len(want)-1).Draw(t, "which")
					require.True(t, q.Remove(want[i]))
					require.False(t, q.Remove(want[i]))
					want = slices.Delete(want, i, i+1)
				}
			},
			"match": func(t *rapid.T) {
				env := envelopes(0).Draw(t, "message")
				k := KeyOf(&env)
				i := slices.IndexFunc(want, k.selectedBy)
				if rapid.Bool().Draw(t, "ask first") {
					require.Equal(t, i >= 0, q.Selects(k))
				}
				if i < 0 {
					require.Nil(t, q.Match(k))
					return
				}
				require.Same(t, want[i], q.Match(k))
				want = slices.Delete(want, i, i+1)
			},
			"": func(t *rapid.T) { require.Equal(t, len(want) == 0, q.Empty()) },
		})
	})
}
