package launch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/host"
)

// environ returns the variables that all ranks of a job share.
func environ(size int) []string {
	// Inherited PMI variables describe the job, if any, that the launcher itself is in,
	// and are dropped. PMI_GNI_* stay, since they are the host's credentials for uGNI.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "PMI_") && !strings.HasPrefix(pair, "PMI_GNI_")
	})
	if os.Getenv("GOMAXPROCS") == "" {
		// Unlike NumCPU, this heeds a container's quota.
		share := max(1, runtime.GOMAXPROCS(0)/size)
		env = append(env, fmt.Sprint("GOMAXPROCS=", share), fmt.Sprint(host.ShareVariable, "=", share))
	}
	return append(env, fmt.Sprint("PMI_SIZE=", size))
}
