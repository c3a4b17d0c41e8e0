package bench

import (
	"os"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBuffersBeginAPage(t *testing.T) {
	for _, n := range []int{1, 100, 5000, 1 << 17} {
		for _, buf := range []reflect.Value{reflect.ValueOf(aligned[byte](n)), reflect.ValueOf(aligned[float64](n))} {
			assert.Equal(t, n, buf.Len())
			assert.Zero(t, buf.Pointer()%uintptr(os.Getpagesize()))
		}
	}
}

func TestVerifyNoticesWrongData(t *testing.T) {
	buf := message(1, 8192)
	assert.NoError(t, verify(1, buf))
	assert.Error(t, verify(0, buf), "another rank's")
	assert.Error(t, verify(1, buf[4096:]), "misplaced")
	buf[8191] = 0
	assert.ErrorContains(t, verify(1, buf), "byte 8191 from rank 1")
}
