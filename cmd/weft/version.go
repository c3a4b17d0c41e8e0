package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
)

const versionHelp = `Usage: weft version

Version prints the version of weft, and how it was built.
`

func versionCommand(args []string) int {
	fs := flag.NewFlagSet("version", flag.ContinueOnError)
	if status, ok := parseFlags(fs, versionHelp, args); !ok {
		return status
	}
	if fs.NArg() > 0 {
		return complain(statusUsage, "version takes no arguments")
	}
	// In a checkout, the go command derives the version from the commit.
	version, tags := "(unknown)", ""
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
		for _, s := range info.Settings {
			if s.Key == "-tags" {
				tags = " tags " + s.Value
			}
		}
	}
	fmt.Printf("weft %s %s %s/%s%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH, tags)
	return 0
}
