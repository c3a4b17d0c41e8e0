package launch

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func twoStreams(terminal bool) (a, b *stream, out *bytes.Buffer) {
	out = new(bytes.Buffer)
	s := &sink{w: bufio.NewWriter(out), terminal: terminal}
	return &stream{sink: s, prefix: "a:"}, &stream{sink: s, prefix: "b:"}, out
}

func TestLinesSurviveAnyInterleaving(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b, out := twoStreams(false)
		wrote := map[*stream]string{}
		for range rapid.IntRange(0, 20).Draw(t, "writes") {
			st := rapid.SampledFrom([]*stream{a, b}).Draw(t, "stream")
			p := rapid.SliceOf(rapid.SampledFrom([]byte("xy\n\x00\xff"))).Draw(t, "data")
			st.write(p)
			wrote[st] += string(p)
		}
		a.close()
		b.close()

		got := map[string]string{}
		for line := range strings.Lines(out.String()) {
			got[line[:2]] += line[2:]
		}
		for st, want := range wrote {
			if want != "" && !strings.HasSuffix(want, "\n") {
				want += "\n"
			}
			require.Equal(t, want, got[st.prefix])
		}
	})
}

func TestUnfinishedLines(t *testing.T) {
	for _, c := range []struct {
		terminal    bool
		first, rest string
		shown, all  string
	}{
		{false, "name? ", "ok\n", "", "b:line\na:name? ok\n"},
		{true, "name? ", "ok\n", "a:name? ", "a:name? \nb:line\na:ok\n"},
		{false, "1%\r2", "%\n", "a:1%\r", "a:1%\r\nb:line\na:2%\n"},
		{false, "dos\r", "\n", "a:dos\r", "a:dos\r\nb:line\n"},
	} {
		t.Run(fmt.Sprintf("%q/terminal=%t", c.first, c.terminal), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, b, out := twoStreams(c.terminal)
				a.write([]byte(c.first))
				time.Sleep(time.Second)
				a.sink.mu.Lock()
				assert.Equal(t, c.shown, out.String())
				a.sink.mu.Unlock()
				b.write([]byte("line\n"))
				a.write([]byte(c.rest))
				a.close()
				assert.Equal(t, c.all, out.String())
			})
		})
	}
}
