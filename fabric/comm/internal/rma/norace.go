//go:build !race

package rma

func noteForRaceDetector(_, _ []byte) {}
