package main

// The header of NumPy's .npy format, for a row-major array of float64 in three dimensions. It is a
// magic string, a version, a length, and the text of a Python dict. The cells follow it.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

const (
	npyMagic     = "\x93NUMPY"
	npyAlignment = 64
	npyCellType  = "<f8"
	cellBytes    = 8

	// maxDictLength is NumPy's own limit.
	maxDictLength = 10_000
)

func npyHeader(size shape) []byte {
	dict := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%d, %d, %d), }", npyCellType, size[axisX], size[axisY], size[axisZ])
	const start = npyMagic + "\x01\x00" // version 1.0, whose length has two bytes
	unpadded := len(start) + 2 + len(dict) + len("\n")
	dict += strings.Repeat(" ", npyAlignment-unpadded%npyAlignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(start), uint16(len(dict))), dict...)
}

var errNotNpy = errors.New("not a NumPy .npy file")

// readNpyHeader returns the array's shape, and leaves r at its first cell.
func readNpyHeader(r io.Reader) (shape, error) {
	start := make([]byte, len(npyMagic)+2)
	n, err := io.ReadFull(r, start)
	if !strings.HasPrefix(npyMagic, string(start[:min(n, len(npyMagic))])) {
		return shape{}, errNotNpy
	}
	if err != nil {
		return shape{}, headerError(err)
	}
	length := make([]byte, 4)
	switch major := start[len(npyMagic)]; major {
	case 1:
		_, err = io.ReadFull(r, length[:2])
	case 2, 3:
		_, err = io.ReadFull(r, length)
	default:
		return shape{}, fmt.Errorf("version %d of the .npy format; want 1 to 3", major)
	}
	if err != nil {
		return shape{}, headerError(err)
	}
	dictLength := binary.LittleEndian.Uint32(length)
	if dictLength > maxDictLength {
		return shape{}, fmt.Errorf("%w: its header claims %d bytes", errNotNpy, dictLength)
	}
	dict := make([]byte, dictLength)
	if _, err := io.ReadFull(r, dict); err != nil {
		return shape{}, headerError(err)
	}
	return parseNpyDict(string(dict))
}

func headerError(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("truncated before the end of its header")
	}
	return err
}

// The dict's entries. The type of a structured array is a list, of which only the start is kept.
var (
	descrEntry = regexp.MustCompile(`['"]descr['"]\s*:\s*['"]?([^'"]*)`)
	orderEntry = regexp.MustCompile(`['"]fortran_order['"]\s*:\s*(True|False)`)
	shapeEntry = regexp.MustCompile(`['"]shape['"]\s*:\s*\(([^)]*)\)`)
)

func parseNpyDict(dict string) (shape, error) {
	const remedy = "save numpy.ascontiguousarray(a, dtype='" + npyCellType + "')"
	descr, order, sides := descrEntry.FindStringSubmatch(dict), orderEntry.FindStringSubmatch(dict), shapeEntry.FindStringSubmatch(dict)
	switch {
	case descr == nil || order == nil || sides == nil:
		return shape{}, fmt.Errorf("%w: its header lacks descr, fortran_order or shape", errNotNpy)
	case strings.HasPrefix(descr[1], "["):
		return shape{}, fmt.Errorf("the cells are records, not float64; %s", remedy)
	case descr[1] != npyCellType:
		return shape{}, fmt.Errorf("the cells are of type %q, not little-endian float64; %s", descr[1], remedy)
	case order[1] == "True":
		return shape{}, fmt.Errorf("the array is in Fortran order; %s", remedy)
	}
	size, err := parseShape(strings.Fields(strings.ReplaceAll(sides[1], ",", " ")))
	if err != nil {
		return shape{}, fmt.Errorf("the array's shape: %w", err)
	}
	return size, nil
}
