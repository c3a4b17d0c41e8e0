package manual

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	_ "github.com/weft-hpc/weft/internal/backend" // which names the fabrics
	"github.com/weft-hpc/weft/internal/settings"
)

var update = flag.Bool("update", false, "rewrite the table in docs/settings.md")

var settingName = regexp.MustCompile(`WEFT_[A-Z_]+`)

func settingsTable() string {
	table := "| Setting | Default | Meaning |\n|---|---|---|\n"
	escape := strings.NewReplacer("|", `\|`, "<", `\<`).Replace
	for _, r := range settings.Rows() {
		help := settingName.ReplaceAllString(escape(r.Help), "`$0`")
		table += fmt.Sprintf("| `%s` | %s | %s |\n", r.Name, escape(r.Default), help)
	}
	return table
}

func TestSettingsAreCurrent(t *testing.T) {
	const (
		page       = "docs/settings.md"
		command    = "go test ./build/manual -run Settings -update"
		begin, end = "<!-- " + command + " -->\n", "<!-- end -->\n"
	)
	before, rest, _ := strings.Cut(read(t, page), begin)
	got, after, found := strings.Cut(rest, end)
	require.True(t, found, "%s needs the lines %q and %q", page, begin, end)

	want := "\n" + settingsTable() + "\n"
	if *update {
		require.NoError(t, os.WriteFile(filepath.Join(root, page), []byte(before+begin+want+end+after), 0o666))
		return
	}
	require.Equal(t, want, got, "%s is stale. To regenerate it, run: %s", page, command)
}
