package launch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/host"
)

// environ returns the variables that all ranks of a job share. Bound has each rank's processors,
// if the ranks are bound.
func environ(size int, bound [][]int) []string {
	// Inherited PMI variables describe the job, if any, that the launcher itself is in,
	// and are dropped. PMI_GNI_* stay, since they are the host's credentials for uGNI.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "PMI_") && !strings.HasPrefix(pair, "PMI_GNI_")
	})
	if os.Getenv("GOMAXPROCS") == "" {
		// Unlike NumCPU, this heeds a container's quota.
		share := max(1, runtime.GOMAXPROCS(0)/size)
		for _, threads := range bound { // whole cores may not divide evenly
			share = min(share, len(threads))
		}
		env = append(env, fmt.Sprint("GOMAXPROCS=", share), fmt.Sprint(host.ShareVariable, "=", share))
	}
	return append(env, fmt.Sprint("PMI_SIZE=", size))
}
