package fabrictest_test

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/fabric/fabrictest"
	"github.com/weft-hpc/weft/fallback"
)

// Under "weft run -n 3" or a cluster's launcher, this is one rank of the suite.
func ExampleRunLaunched() {
	fmt.Println(fabrictest.RunLaunched(context.Background(), fallback.Open, "tcp"))
	// Output: <nil>
}
