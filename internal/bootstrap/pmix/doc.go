// Package pmix binds the client of OpenPMIx 4 or later, the only way to join a
// job under Open MPI's mpirun or "srun --mpi=pmix".
//
// The library is whatever pkg-config calls pmix. Without the pmix build tag the
// package is empty.
package pmix
