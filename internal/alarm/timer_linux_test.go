package alarm_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/alarm"
)

func TestAnOccupyingTimerLetsTheWorldStopAndStillFires(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	fired := make(chan struct{}, 1)
	timer, err := alarm.NewTimer(func() { fired <- struct{}{} })
	require.NoError(t, err)
	defer timer.Close()

	timer.Set(time.Hour)
	timer.Occupy()
	require.Eventually(t, func() bool {
		runtime.GC()
		return timer.Interrupted()
	}, time.Minute, time.Millisecond)
	require.Empty(t, fired)

	timer.Set(time.Nanosecond)
	<-fired

	timer.Set(time.Hour)
	timer.Occupy() // which Close must end
}
