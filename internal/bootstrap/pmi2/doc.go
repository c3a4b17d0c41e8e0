// Package pmi2 binds the PMI-2 C interface, the only way to join a job under
// Cray's aprun, and the source of uGNI's credentials under Slurm.
//
// The library is whatever pkg-config calls cray-pmi. Without the ugni build tag
// the package is empty.
package pmi2
