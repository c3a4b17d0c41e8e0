package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"unicode"
)

// counts says how often each word occurs.
type counts map[string]int

// add counts the words of text, as the package comment defines them.
func (c counts) add(text []byte) {
	for word := range bytes.FieldsSeq(bytes.Map(fold, text)) {
		// A mark with no letter to sit on belongs to a symbol, such as an emoji.
		word = bytes.TrimLeftFunc(word, func(r rune) bool { return r == '\'' || unicode.IsMark(r) })
		word = bytes.TrimRight(word, "'")
		if len(word) > 0 {
			c[string(word)]++
		}
	}
}

// fold returns r as it is written in a word, or a space if no word holds it.
func fold(r rune) rune {
	switch {
	case r == '\'' || r == '’':
		return '\''
	case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r):
		return unicode.ToLower(r)
	default:
		return ' '
	}
}

// write lists the top commonest words, or all for zero, and then the totals.
func (c counts) write(out io.Writer, top int) error {
	words := slices.SortedFunc(maps.Keys(c), func(a, b string) int {
		return cmp.Or(cmp.Compare(c[b], c[a]), cmp.Compare(a, b))
	})
	w := bufio.NewWriter(out)
	total := 0
	for i, word := range words {
		total += c[word]
		if top == 0 || i < top {
			fmt.Fprintf(w, "%9d %s\n", c[word], word)
		}
	}
	fmt.Fprintf(w, "%9d in all, %d distinct\n", total, len(words))
	return w.Flush()
}
