package main

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"slices"
)

// A slice of lines has pointers, and cannot be sent. So lines travel as text, in
// which each ends with a newline.

// read returns the text of the files, or of in if there are none.
func read(files []string, in io.Reader) ([]byte, error) {
	if len(files) == 0 {
		text, err := io.ReadAll(in)
		return endLine(text), err
	}
	var text []byte
	for _, name := range files {
		more, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		text = append(text, endLine(more)...)
	}
	return text, nil
}

func endLine(text []byte) []byte {
	if len(text) > 0 && text[len(text)-1] != '\n' {
		return append(text, '\n')
	}
	return text
}

// cut divides text between lines, into n parts of about one size.
func cut(text []byte, n int) [][]byte {
	parts := make([][]byte, n)
	for i := range parts {
		end := len(text) / (n - i)
		end += bytes.IndexByte(text[end:], '\n') + 1
		parts[i], text = text[:end], text[end:]
	}
	return parts
}

// sortedLines returns the lines of the texts in order, without their newlines.
func sortedLines(texts ...[]byte) (lines [][]byte) {
	for _, text := range texts {
		for line := range bytes.Lines(text) {
			lines = append(lines, line[:len(line)-1])
		}
	}
	slices.SortFunc(lines, bytes.Compare)
	return lines
}

// join makes text of lines.
func join(lines [][]byte) (text []byte) {
	for _, line := range lines {
		text = append(append(slices.Grow(text, len(line)+1), line...), '\n')
	}
	return text
}

// verify checks that sorted is in order, and has the lines of text. A sum of
// hashes shows that, as it is the same in any order.
func verify(text, sorted []byte) error {
	var sum uint64
	seed := maphash.MakeSeed()
	for line := range bytes.Lines(text) {
		sum += maphash.Bytes(seed, line)
	}
	var last []byte
	for line := range bytes.Lines(sorted) {
		sum -= maphash.Bytes(seed, line)
		line = line[:len(line)-1]
		if bytes.Compare(last, line) > 0 {
			return fmt.Errorf("the result has %.40q before %.40q", last, line)
		}
		last = line
	}
	if sum != 0 {
		return errors.New("the result does not have the lines of the input")
	}
	return nil
}
