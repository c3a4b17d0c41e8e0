package bench

import (
	"fmt"
	"os"
	"reflect"
)

// aligned returns n zeros that begin a page, with every page touched.
func aligned[T byte | int64 | float64](n int) []T {
	page, elem := os.Getpagesize(), int(reflect.TypeFor[T]().Size())
	s := make([]T, n+page/elem)
	clear(s)
	skip := int(-reflect.ValueOf(s).Pointer()%uintptr(page)) / elem
	return s[skip : skip+n : skip+n]
}

// pattern is byte i of what a rank sends. It is never zero, and its period is
// prime, so a missing or misplaced block shows.
func pattern(rank, i int) byte { return byte(1 + (i+rank)%251) }

// message returns an aligned buffer that holds the rank's pattern.
func message(rank, n int) []byte {
	buf := aligned[byte](n)
	for i := range buf {
		buf[i] = pattern(rank, i)
	}
	return buf
}

// oneWayBuffer returns the rank's buffer for data that rank 0 sends: its message there,
// and zeros on any other rank.
func (r *rank) oneWayBuffer(n int) []byte {
	if r.id == 0 {
		return message(0, n)
	}
	return aligned[byte](n)
}

// verify checks that buf holds the rank's pattern.
func verify(rank int, buf []byte) error {
	for i, b := range buf {
		if want := pattern(rank, i); b != want {
			return fmt.Errorf("byte %d from rank %d is %#02x, not %#02x", i, rank, b, want)
		}
	}
	return nil
}
