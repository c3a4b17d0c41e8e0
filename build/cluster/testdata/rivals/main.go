// Rivals makes the mistake of letting both Weft and MPI join through the launcher.
package main

// #include <mpi.h>
import "C"

import (
	"context"

	"github.com/weft-hpc/weft/fabric/comm"
)

func main() {
	comm.Main(func(context.Context, *comm.Team) error {
		var initialized C.int
		C.MPI_Initialized(&initialized)
		return nil
	})
}
