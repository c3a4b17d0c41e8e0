package launch

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestCause(t *testing.T) {
	exit1 := func(rank int) failure { return failure{rank: rank, status: 1, exit: true} }
	killed := failure{rank: 2, status: 137, signal: syscall.SIGKILL, severity: abnormalEnd, exit: true}

	for name, c := range map[string]struct {
		events func(fs *failures)
		rank   int
		status int
	}{
		"the earliest of equals": {func(fs *failures) {
			fs.add(exit1(1))
			time.Sleep(time.Millisecond)
			fs.add(exit1(0))
		}, 1, 1},
		"a death that a peer saw first": {func(fs *failures) {
			fs.add(aborted(0, 1))
			time.Sleep(causeWindow / 2)
			fs.add(killed)
		}, 2, 137},
		"not a later death": {func(fs *failures) {
			fs.add(exit1(0))
			time.Sleep(2 * causeWindow)
			fs.add(killed)
		}, 0, 1},
		"an exit that was slow to be reported": {func(fs *failures) {
			fs.dropped(1)
			time.Sleep(time.Millisecond)
			fs.add(exit1(0))
			time.Sleep(2 * causeWindow)
			fs.add(exit1(1))
		}, 1, 1},
		"not the launcher's own signal": {func(fs *failures) {
			fs.add(exit1(0))
			fs.expect(syscall.SIGKILL)
			fs.add(killed)
		}, 0, 1},
		"the exit of a rank that left others waiting": {func(fs *failures) {
			fs.add(leftEarly(2))
			fs.add(killed)
		}, 2, 137},
		"an abort that was read after the exit": {func(fs *failures) {
			fs.add(exit1(0))
			fs.add(aborted(0, 9))
		}, 0, 9},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := newFailures(3)
				c.events(fs)
				f, _ := fs.cause()
				assert.Equal(t, []int{c.rank, c.status}, []int{f.rank, f.status})
			})
		})
	}
}

// The channel of fresh failures has room for no more, and add must not wait.
func TestARankIsRecordedABoundedNumberOfTimes(t *testing.T) {
	kinds := []failure{leftEarly(0), waitFailed(0, syscall.ECHILD), {exit: true}, aborted(0, 2), protocolViolation(0, syscall.EINVAL)}
	rapid.Check(t, func(t *rapid.T) {
		fs := newFailures(100)
		for _, f := range rapid.SliceOfN(rapid.SampledFrom(kinds), 0, 20).Draw(t, "failures") {
			fs.add(f)
		}
		assert.LessOrEqual(t, len(fs.fresh), maxFailuresPerRank)
	})
}
