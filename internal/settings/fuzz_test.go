package settings

import (
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// Any text, as the value of any setting, gives an error and changes nothing, or
// gives settings that can be used.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		"", "0", "-1", "64 MiB\r", "1.5g", "9223372036854775808", "1h 30 m", "-2s", "ON", "Debug", "TCP",
		"ib0, 10.1.0.0/16", "fe80::1%eth0", "50000:50099", "9-1", "[fd00::1]:7400", "node0: 7400", "\xff\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s Settings
		for _, row := range table(&s) {
			before := s
			if err := row.parse(text); err != nil {
				require.Equal(t, before, s, row.Name)
			}
		}
		require.GreaterOrEqual(t, min(s.UnmatchedLimit, s.BufferedLimit, int(s.Spin), s.Size), 0)
		require.Positive(t, min(s.ConnectTimeout, s.PeerTimeout, s.StartTimeout))
		require.LessOrEqual(t, s.Ports.First, s.Ports.Last)
		if s.Addr != "" {
			_, _, err := net.SplitHostPort(s.Addr)
			require.NoError(t, err)
		}
		size, err := ParseSize(strconv.Itoa(s.BufferedLimit))
		require.NoError(t, err)
		require.Equal(t, s.BufferedLimit, size)
	})
}
