//go:build mpi

// Withmpi uses Weft beside an MPI library, as a program that calls PETSc or parallel HDF5 would.
// It makes a Weft job of MPI's world, and then one of each half of that.
//
//	CC=mpicc go build -tags mpi ./examples/withmpi
//	mpiexec -n 4 ./withmpi
package main

// #include <mpi.h>
//
// // In Open MPI these are macros that cgo cannot follow.
// static MPI_Comm world(void) { return MPI_COMM_WORLD; }
// static MPI_Datatype int_type(void) { return MPI_INT; }
// static MPI_Datatype byte_type(void) { return MPI_BYTE; }
import "C"

import (
	"context"
	"fmt"
	"log"
	"runtime"
	"unsafe"

	"github.com/weft-hpc/weft/fabric/comm"
)

// Every call of MPI is made on the main thread, as MPI_THREAD_FUNNELED asks.
func init() { runtime.LockOSThread() }

func main() {
	var provided C.int
	C.MPI_Init_thread(nil, nil, C.MPI_THREAD_FUNNELED, &provided)
	rank, _ := place(C.world())
	var half C.MPI_Comm
	C.MPI_Comm_split(C.world(), C.int(rank%2), 0, &half)

	if err := sumRanks("world", C.world(), rank); err != nil {
		log.Fatal(err)
	}
	if err := sumRanks("half", half, rank); err != nil {
		log.Fatal(err)
	}
	C.MPI_Finalize()
}

// sumRanks adds up the world ranks of a communicator's members, with Weft.
func sumRanks(name string, c C.MPI_Comm, worldRank int) error {
	ctx := context.Background()
	rank, size := place(c)
	job, err := comm.Init(ctx, comm.WithAllgather(rank, size, func(_ context.Context, mine []byte) ([][]byte, error) {
		return allgather(c, size, mine), nil
	}))
	if err != nil {
		return err
	}
	sum := []int{worldRank}
	if err := comm.Allreduce(ctx, job.World(), sum, sum, comm.Sum); err != nil {
		return err
	}
	C.MPI_Barrier(c) // both libraries work at once
	if rank == 0 {
		fmt.Printf("%s of %d on %s: %d\n", name, size, job.FabricName(), sum[0])
	}
	return job.Close(ctx)
}

func place(c C.MPI_Comm) (rank, size int) {
	var r, n C.int
	C.MPI_Comm_rank(c, &r)
	C.MPI_Comm_size(c, &n)
	return int(r), int(n)
}

// allgather returns each member's bytes. By default, MPI ends the job on any error.
func allgather(c C.MPI_Comm, size int, mine []byte) [][]byte {
	length := C.int(len(mine))
	lengths, offsets := make([]C.int, size), make([]C.int, size+1)
	C.MPI_Allgather(unsafe.Pointer(&length), 1, C.int_type(), unsafe.Pointer(&lengths[0]), 1, C.int_type(), c)
	for i, n := range lengths {
		offsets[i+1] = offsets[i] + n
	}
	joined := make([]byte, offsets[size])
	C.MPI_Allgatherv(unsafe.Pointer(&mine[0]), length, C.byte_type(), unsafe.Pointer(&joined[0]), &lengths[0], &offsets[0], C.byte_type(), c)

	all := make([][]byte, size)
	for i := range all {
		all[i] = joined[offsets[i]:offsets[i+1]]
	}
	return all
}
