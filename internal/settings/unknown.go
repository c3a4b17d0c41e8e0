package settings

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

const prefix = "WEFT_"

// Unknown returns a warning for each variable in the environment that looks
// like a setting and is none.
func Unknown() []string {
	var names []string
	for _, r := range table(new(Settings)) {
		names = append(names, r.Name)
	}
	var warnings []string
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		upper := strings.ToUpper(name)
		if !strings.HasPrefix(upper, prefix) || strings.TrimSpace(value) == "" {
			continue
		}
		// Asking for the usual spelling also finds the others on Windows,
		// where they take effect.
		if slices.Contains(names, upper) && os.Getenv(upper) == value {
			continue
		}
		hint := `"weft info" lists the settings`
		if near := nearest(upper, names); near != "" {
			hint = "did you mean " + near + "?"
		}
		warnings = append(warnings, fmt.Sprintf("unknown setting %s is ignored; %s", name, hint))
	}
	slices.Sort(warnings)
	return warnings
}

// nearest returns the one of names that name is probably a typo for, if any. Either the
// two are at most two edits apart, or one is the other with further words at its end.
func nearest(name string, names []string) string {
	best, least := "", 3
	for _, n := range names {
		if d := distance(name, n); d < least {
			best, least = n, d
		}
	}
	if best != "" {
		return best
	}
	for _, n := range names {
		if strings.HasPrefix(n, name+"_") || strings.HasPrefix(name, n+"_") {
			return n
		}
	}
	return ""
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
