package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVerifyRefusesAWrongResult(t *testing.T) {
	text := []byte("b\na\t\na\nb\n")
	assert.NoError(t, verify(text, []byte("a\na\t\nb\nb\n")))
	for sorted, want := range map[string]string{
		"a\t\na\nb\nb\n": `"a\t" before "a"`,
		"a\na\t\nb\n":    "does not have the lines",
		"a\na\na\t\nb\n": "does not have the lines",
	} {
		assert.ErrorContains(t, verify(text, []byte(sorted)), want)
	}
}
