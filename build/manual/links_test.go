package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// links returns the targets of a page's relative links.
func links(page string) (targets []string) {
	prose, _ := split(page)
	for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
		if !strings.Contains(m[1], ":") {
			targets = append(targets, m[1])
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	prose, _ := split(page)
	for _, m := range heading.FindAllStringSubmatch(prose, -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	tree, checked := os.DirFS(root), 0
	require.NoError(t, fs.WalkDir(tree, ".", func(page string, d fs.DirEntry, err error) error {
		if page == ".git" && d.IsDir() {
			return fs.SkipDir
		}
		if err != nil || path.Ext(page) != ".md" {
			return err
		}
		for _, target := range links(read(t, page)) {
			checked++
			name, anchor, _ := strings.Cut(target, "#")
			file := page
			if name != "" {
				file = path.Join(path.Dir(page), name)
			}
			_, err := fs.Stat(tree, file)
			if assert.NoError(t, err, "%s links to %s", page, target) && anchor != "" {
				assert.Contains(t, anchors(read(t, file)), anchor, "%s links to %s", page, target)
			}
		}
		return nil
	}))
	require.Positive(t, checked)
}

func TestReadmeListsEveryPageAndExample(t *testing.T) {
	tree, listed := os.DirFS(root), links(read(t, "README.md"))
	pages, err := fs.Glob(tree, "docs/*.md")
	require.NoError(t, err)
	programs, err := fs.Glob(tree, "examples/*/main.go")
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	require.NotEmpty(t, programs)
	assert.Subset(t, listed, append(pages, programs...))
}
