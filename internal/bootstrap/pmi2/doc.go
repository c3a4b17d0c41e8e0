// Package pmi2 binds the PMI-2 C interface, the only way to join a job under
// Cray's aprun, and the source of uGNI's credentials under Slurm.
//
// With the build tag ugni, the library is whatever pkg-config calls cray-pmi. With the
// tag pmi2 alone, it is the libpmi2 that the compiler finds. With neither, the package
// is empty.
package pmi2
