package fallback

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// An address that is accepted survives being published again, and offers only
// what can be dialled. Nothing is dialled here.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		`{"Host":"a","Loopback":"1","Unix":"@weft-A","TCP":["127.0.0.1:7","[fd00::1]:8","192.0.2.9:9"]}`,
		`{"Unix":"elsewhere"}`, `{"TCP":[""]}`, `{"TCP":["192.0.2.9:0"]}`, `{"TCP":[null]}`, `null`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		a, err := parseAddress(text)
		if err != nil {
			return
		}
		require.True(t, a.Unix == "" || strings.HasPrefix(a.Unix, "@weft-"))
		for _, candidate := range a.TCP {
			require.True(t, candidate.IsValid() && candidate.Port() > 0, candidate)
		}
		text, err = json.Marshal(a)
		require.NoError(t, err)
		again, err := parseAddress(text)
		require.NoError(t, err)
		require.Equal(t, a.Host, again.Host)
		require.ElementsMatch(t, a.TCP, again.TCP)
	})
}
