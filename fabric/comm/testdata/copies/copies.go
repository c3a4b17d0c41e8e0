// Package copies does what go vet must object to.
package copies

import "github.com/weft-hpc/weft/fabric/comm"

func ByValue(comm.Request, comm.Persistent, comm.Message, comm.Team, comm.Job, comm.Window[int]) {}
