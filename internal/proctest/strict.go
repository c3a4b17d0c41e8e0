package proctest

import (
	"os"

	"github.com/weft-hpc/weft/internal/rules"
)

// Every suite that imports this package runs strictly, and so do the processes that
// it starts from its own binary.
func init() {
	rules.Enforced = true

	// Each look for a stall takes the driver's lock, which would rescue a lost wake-up.
	if os.Getenv("WEFT_STALL") == "" {
		_ = os.Setenv("WEFT_STALL", "0") // which fails only for a bad name
	}
}
