package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

const versionHelp = `Usage: weft version

Version prints the version of weft, and how it was built.
`

// version is set with -ldflags -X where the source has no repository, as in a
// container's build. Otherwise the go command derives one from the commit.
var version string

func versionCommand(args []string) int {
	if status, ok := parseNoArguments("version", versionHelp, args); !ok {
		return status
	}
	derived, tags := "(unknown)", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		derived = info.Main.Version
		for _, s := range info.Settings {
			if s.Key == "-tags" {
				tags = " tags " + s.Value
			}
		}
	}
	fmt.Printf("weft %s %s %s/%s%s\n", cmp.Or(version, derived), runtime.Version(), runtime.GOOS, runtime.GOARCH, tags)
	return 0
}
