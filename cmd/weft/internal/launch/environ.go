package launch

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/host"
)

// environ returns the variables that all ranks share.
func environ(spec Spec) []string {
	// PMI variables describe the job, if any, that the launcher itself is in.
	// Those for uGNI are the host's credentials.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "PMI_") && !strings.HasPrefix(pair, "PMI_GNI_")
	})
	if os.Getenv("GOMAXPROCS") == "" {
		// Unlike NumCPU, this heeds a container's quota.
		share := max(1, runtime.GOMAXPROCS(0)/spec.N)
		env = append(env, fmt.Sprint("GOMAXPROCS=", share), fmt.Sprint(host.ShareVariable, "=", share))
	}
	// Of two values, os/exec keeps the last.
	env = append(env, spec.Env...)
	return slices.Clip(append(env, fmt.Sprint("PMI_SIZE=", spec.N)))
}
