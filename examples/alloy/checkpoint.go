package main

// All ranks write and read one file at once, each at the offsets of its own cells. They do so from
// the pencils along z, whose runs in the file are far longer than a block's.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/weft-hpc/weft/fabric/comm"
)

// partialSuffix names a checkpoint that is being written. It takes the last one's place only when
// it is whole, so a job that is killed at any moment leaves one that can be used.
const partialSuffix = ".partial"

func (s *solver) checkpoint(ctx context.Context, path string) error {
	if err := s.cToPencils.forward(ctx); err != nil {
		return err
	}
	partial, header := path+partialSuffix, npyHeader(s.c.field)
	if s.team.Rank() == 0 {
		if err := os.WriteFile(partial, header, 0o666); err != nil {
			return err
		}
	}
	if err := comm.Barrier(ctx, s.team); err != nil {
		return err
	}
	if err := writeCells(partial, int64(len(header)), s.fft.field); err != nil {
		return err
	}
	if err := comm.Barrier(ctx, s.team); err != nil || s.team.Rank() != 0 {
		return err
	}
	return os.Rename(partial, path)
}

// writeCells returns once a rank's cells are on the disk.
func writeCells(path string, dataOffset int64, own share[float64]) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = eachRun(own, func(offset int64, cells []float64) error {
		return binary.Write(io.NewOffsetWriter(file, dataOffset+offset), binary.LittleEndian, cells)
	})
	return errors.Join(err, file.Sync(), file.Close())
}

// restore reads a file that inspectCheckpoint has passed.
func (s *solver) restore(ctx context.Context, path string, dataOffset int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	err = eachRun(s.fft.field, func(offset int64, cells []float64) error {
		return binary.Read(io.NewSectionReader(file, dataOffset+offset, int64(len(cells))*cellBytes), binary.LittleEndian, cells)
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return s.cToPencils.back(ctx)
}

// eachRun calls f with each stretch of a share that is contiguous in the whole field, and its offset
// there in bytes.
func eachRun(own share[float64], f func(offset int64, cells []float64) error) error {
	rest := own.cells
	for start, length := range own.extent.layoutIn(box{size: own.field}).Runs() {
		if err := f(int64(start)*cellBytes, rest[:length]); err != nil {
			return err
		}
		rest = rest[length:]
	}
	return nil
}

// inspectCheckpoint makes sure that a file holds a whole field, and returns where its cells begin.
func inspectCheckpoint(path string) (size shape, dataOffset int64, err error) {
	if strings.HasSuffix(path, partialSuffix) { // its length would not show that a rank's cells are missing
		return shape{}, 0, fmt.Errorf("%s is a checkpoint that was never finished", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return shape{}, 0, err
	}
	defer file.Close()
	size, err = readNpyHeader(file)
	if err != nil {
		return shape{}, 0, fmt.Errorf("%s: %w", path, err)
	}
	dataOffset, err = file.Seek(0, io.SeekCurrent)
	if err != nil {
		return shape{}, 0, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	switch want := dataOffset + int64(size.cells())*cellBytes; {
	case err != nil:
		return shape{}, 0, err
	case end < want:
		return shape{}, 0, fmt.Errorf("%s: truncated: it has %d bytes, and %v cells need %d", path, end, size, want)
	case end > want:
		return shape{}, 0, fmt.Errorf("%s: it has %d bytes after its %v cells", path, end-want, size)
	}
	return size, dataOffset, nil
}

// checkWritable makes sure that a checkpoint can be written, and leaves any that is there alone.
func checkWritable(path string) error {
	if path == "" {
		return errors.New("the name is empty")
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	if err := os.WriteFile(path+partialSuffix, nil, 0o666); err != nil {
		return err
	}
	return os.Remove(path + partialSuffix)
}
