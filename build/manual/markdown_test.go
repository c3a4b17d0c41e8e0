package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// A block is fenced code, and the number of the line that opens it.
type block struct {
	language, text string
	line           int
}

// read returns a page with the newlines that a Windows checkout may have changed.
func read(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join(root, page))
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// split separates a page's fenced code from the rest.
func split(page string) (prose string, blocks []block) {
	inside := false
	for i, line := range strings.SplitAfter(page, "\n") {
		switch language, fence := strings.CutPrefix(strings.TrimSpace(line), "```"); {
		case fence:
			if inside = !inside; inside {
				blocks = append(blocks, block{language: language, line: i + 1})
			}
		case inside:
			blocks[len(blocks)-1].text += line
		default:
			prose += line
		}
	}
	return prose, blocks
}
