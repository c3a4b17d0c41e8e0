// Command ucx measures what Weft adds to UCX. It runs "weft bench" and a C
// program on the same library in turns, and prints the medians of the rounds.
//
//	go run ./build/ucx
//
// Run it in the module, on an idle machine. pkg-config chooses the library, and
// UCX_TLS, which is self,sm unless set, the transports.
package main

import (
	"bytes"
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/build/internal/benchjson"
)

//go:embed twin/twin.c
var twinSource []byte

var figures = []benchjson.Figure{
	{Benchmark: "latency", Bytes: 8, Unit: "µs"},
	{Benchmark: "bandwidth", Bytes: 1 << 20, Unit: "GB/s"},
}

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 11, "how many `times` to run each program")
	each := flag.Duration("time", 150*time.Millisecond, "how long each run measures")
	flag.Parse()
	if *rounds < 1 || *each <= 0 || flag.NArg() > 0 {
		log.Fatal("usage: go run ./build/ucx [-rounds N] [-time D], both positive")
	}
	if err := compare(*rounds, *each); err != nil {
		log.Fatal(err)
	}
}

func compare(rounds int, each time.Duration) error {
	dir, err := os.MkdirTemp("", "weft-ucx-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is scratch
	weft, twin := filepath.Join(dir, "weft"), filepath.Join(dir, "twin")
	version, err := build(weft, twin)
	if err != nil {
		return err
	}
	fmt.Printf("UCX %s, UCX_TLS=%s, medians of %d rounds\n", version, transports(), rounds)

	for _, f := range figures {
		size := fmt.Sprint(f.Bytes)
		programs := [2][]string{
			// The setting only saves time at the start: Weft turns those events off.
			{"env", "UCX_MEM_EVENTS=n", weft, "bench", "-fabric", "ucx", "-json", "-time", each.String(), "-run", f.Benchmark, "-sizes", size},
			{twin, fmt.Sprint(each.Seconds()), f.Benchmark, size},
		}
		var ours, theirs, differences, ratios []float64
		for round := range rounds {
			var v [2]float64
			for _, i := range []int{round % 2, 1 - round%2} { // neither is always first
				if v[i], err = measure(programs[i]); err != nil {
					return err
				}
			}
			ours, theirs = append(ours, v[0]), append(theirs, v[1])
			differences, ratios = append(differences, v[0]-v[1]), append(ratios, v[0]/v[1])
		}
		fmt.Printf("%-9s %6s  Weft %7.3f  C %7.3f  difference %+7.3f %-4s  ratio %.3f\n", f.Benchmark, benchjson.FormatSize(f.Bytes),
			median(ours), median(theirs), median(differences), f.Unit, median(ratios))
	}
	return nil
}

// build makes both programs, and returns the version of UCX that they use.
func build(weft, twin string) (version string, err error) {
	var answers [3]string
	for i, query := range [][]string{{"--modversion"}, {"--cflags", "--libs"}, {"--variable=libdir"}} {
		if answers[i], err = output(slices.Concat([]string{"pkg-config", "ucx"}, query)...); err != nil {
			return "", err
		}
	}
	flags := append(strings.Fields(answers[1]), "-Wl,-rpath,"+answers[2])
	if err := os.WriteFile(twin+".c", twinSource, 0o600); err != nil {
		return "", err
	}
	if _, err := output(slices.Concat([]string{"cc", "-O2", "-o", twin, twin + ".c"}, flags)...); err != nil {
		return "", err
	}
	// Go's build cache does not notice a change in what pkg-config says, but
	// does notice one in these.
	_, err = output("env", "CGO_CFLAGS=-O2 -g "+answers[1], "CGO_LDFLAGS="+strings.Join(flags, " "),
		"go", "build", "-tags", "ucx", "-o", weft, "github.com/weft-hpc/weft/cmd/weft")
	return answers[0], err
}

func measure(program []string) (float64, error) {
	text, err := output(program...)
	if err != nil {
		return 0, err
	}
	report, err := benchjson.Parse([]byte(text))
	if err != nil || len(report.Figures) != 1 {
		return 0, fmt.Errorf("%s did not print one figure, but %q", strings.Join(program, " "), text)
	}
	return report.Figures[0].Value, nil
}

func transports() string { return cmp.Or(os.Getenv("UCX_TLS"), "self,sm") }

func output(args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "UCX_TLS="+transports(), "UCX_NET_DEVICES="+cmp.Or(os.Getenv("UCX_NET_DEVICES"), "lo"))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(args, " "), err)
	}
	return string(bytes.TrimSpace(out)), nil
}

func median(v []float64) float64 {
	slices.Sort(v)
	return (v[(len(v)-1)/2] + v[len(v)/2]) / 2
}
