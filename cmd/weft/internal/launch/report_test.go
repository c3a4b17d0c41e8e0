package launch

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUndecodableNewsEndsTheJob(t *testing.T) {
	j := &job{failures: newFailures(4)}
	j.receiveNews(3, []byte{5})
	f, failed := j.failures.cause()
	require.True(t, failed)
	assert.True(t, f.fatal)
	assert.Equal(t, "rank 3 caused a protocol error in its report: unexpected EOF", f.String())
}
