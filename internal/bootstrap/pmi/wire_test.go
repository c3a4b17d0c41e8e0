package pmi

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric"
)

func TestParse(t *testing.T) {
	m, err := parse("  rc=0\tvalue=a=b  cmd=get_result msg=two words rc=1 empty=\r\n")
	require.NoError(t, err)
	assert.Equal(t, message{"cmd": "get_result", "rc": "0", "value": "a=b", "msg": "two", "empty": ""}, m)

	_, err = parse("hello\n")
	assert.ErrorIs(t, err, errProtocol)
}

func TestLongLineIsRefusedUnread(t *testing.T) {
	in := strings.NewReader("cmd=" + strings.Repeat("x", 1<<20))
	_, err := newReader(in).read()
	require.ErrorIs(t, err, errProtocol)
	assert.EqualValues(t, maxLine, in.Size()-int64(in.Len()))
}

func TestReplyHoldsTheLargestMapping(t *testing.T) {
	assert.Less(t, MaxMapping(fabric.MaxRanks)+maxLine, maxReply)
}

// FuzzWire gives the same bytes to the parser, a rank's checks and a server.
func FuzzWire(f *testing.F) {
	const hello = "cmd=init pmi_version=1 pmi_subversion=1\n"
	for _, seed := range []string{
		"", "\n", "=\n", "cmd=\n", "cmd=a cmd=b\n", "\xff\x00 cmd=\x00\n", "mcmd=spawn\nendcmd\n",
		"cmd=barrier_out rc=-1 left=99999999999999999999\n", "cmd=abort exitcode=x\n",
		hello + "cmd=put key=k value=v\ncmd=barrier_in\ncmd=get key=k\ncmd=finalize\n",
		hello + hello, hello + "cmd=barrier_in\ncmd=barrier_in\n", "cmd=" + strings.Repeat("x", maxLine) + "\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		s := NewServer(2, Hooks{Abort: func(int, int) {}, LeftEarly: func(int) {}})
		replies := make(chan string, 1)
		for r := newReader(strings.NewReader(input)); ; {
			m, err := r.read()
			if err != nil {
				require.True(t, errors.Is(err, io.EOF) || errors.Is(err, errProtocol), err)
				return
			}
			var line strings.Builder
			for name, value := range m {
				line.WriteString(name + "=" + value + " ")
			}
			again, err := parse(line.String())
			require.NoError(t, err)
			require.Equal(t, m, again)
			if m.check(m["cmd"]) == nil {
				require.Contains(t, []string{"", "0"}, m["rc"])
			}

			if s.handle(0, m, replies) == nil && len(replies) > 0 {
				_, err := newReader(strings.NewReader(<-replies + "\n")).read()
				require.NoError(t, err)
			}
		}
	})
}
