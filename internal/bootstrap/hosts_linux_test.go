package bootstrap_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/bootstrap"
	"github.com/weft-hpc/weft/internal/locality"
	"github.com/weft-hpc/weft/internal/proctest"
)

// The launcher takes the ranks for one host's, but one of them has another host name.
func TestEveryRankNoticesOneOnAnotherHost(t *testing.T) {
	const n = 5
	if os.Getenv(launcherVariable) != "" {
		s, err := bootstrap.Open(t.Context())
		require.NoError(t, err)
		answer, err := s.Get(t.Context(), s.Identity().Rank, locality.AnswerKey)
		require.NoError(t, err)
		fmt.Println("one host:", string(answer) == string(locality.Answer(true)))
		require.NoError(t, s.Close(t.Context()))
		return
	}
	proctest.Need(t, "unshare")
	for odd := range n {
		rank := fmt.Sprintf(`unshare --uts sh -c '[ $PMI_RANK != %d ] || hostname elsewhere; exec "$@"' sh "$@"`, odd)
		for _, command := range []string{
			fmt.Sprintf(`'%s' run -n %d %s`, proctest.Weft(t), n, rank),
			fmt.Sprintf(`export WEFT_ADDR=127.0.0.1:7400 WEFT_SECRET=s WEFT_SIZE=%d
				for r in $(seq 0 %d); do PMI_RANK=$r WEFT_RANK=$r %s & done; wait`, n, n-1, rank),
		} {
			out, _ := isolated(t, command)
			assert.Equal(t, n, strings.Count(out, "one host: false"), "%s\n%s", command, out)
		}
	}
}
