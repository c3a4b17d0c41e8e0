package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWords(t *testing.T) {
	for text, want := range map[string]counts{
		"":                        {},
		"Don't re-read naïve_2":   {"don't": 1, "re": 1, "read": 1, "naïve": 1, "2": 1},
		"\ufeffOne\r\none\rONE":   {"one": 3},
		"‘it’s’ 'it's' '' dogs'":  {"it's": 2, "dogs": 1},
		"ПРИВЕТ,\u00a0привет!":    {"привет": 2},
		"你好，世界。你好":                {"你好": 2, "世界": 1},
		"हिन्दी cafe\u0301":       {"हिन्दी": 1, "cafe\u0301": 1},
		"I\u2764\ufe0fGo":         {"i": 1, "go": 1},
		"bad\xffbyte\x00cut\xe4 ": {"bad": 1, "byte": 1, "cut": 1},
	} {
		got := counts{}
		got.add([]byte(text))
		assert.Equal(t, want, got, "%q", text)
	}
}

func TestWriteOrdersByCountThenSpelling(t *testing.T) {
	var out strings.Builder
	require.NoError(t, counts{"b": 2, "d": 1, "a": 2, "c": 30}.write(&out, 3))
	assert.Equal(t, "       30 c\n        2 a\n        2 b\n       35 in all, 4 distinct\n", out.String())
}
