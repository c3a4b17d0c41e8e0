package host

import (
	"os"
	"runtime"
)

// ShareVariable repeats GOMAXPROCS when that is a rank's share of the cores, as
// "weft run" has worked it out, and so is not the user's choice.
const ShareVariable = "WEFTRUN_GOMAXPROCS"

var processorsAtStart = runtime.GOMAXPROCS(0)

// LacksProcessor reports whether Go has only one processor although the user has not
// asked for that, either in the environment or by a call of runtime.GOMAXPROCS. A call
// that left the value as it was cannot be detected.
func LacksProcessor() bool {
	setting := os.Getenv("GOMAXPROCS")
	chosen := setting != "" && setting != os.Getenv(ShareVariable) || processorsAtStart != 1
	return runtime.GOMAXPROCS(0) == 1 && !chosen
}
