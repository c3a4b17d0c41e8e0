package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FabricNames are the values of WEFT_FABRIC. Package backend, which lies above this one,
// sets them from its table when the program starts. A program without that package
// chooses no fabric by name, and so takes any value.
var FabricNames []string

var (
	levels = []string{"debug", "info", "warn", "error"}

	sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(?:i?b?)|b)?$`)
	spacedUnit = regexp.MustCompile(`\s*(\pL+)\s*`)
)

// The errors of the parsers say what is accepted, and leave it to the caller to
// name the variable or flag and its value.

// ParseSize parses a number of bytes, such as "4096", "64M", "64MiB", "64 mb"
// or "1.5g". Every unit is a power of 1024, and a part of a byte is dropped.
func ParseSize(text string) (int, error) {
	m := sizeSyntax.FindStringSubmatch(normalize(text))
	if m == nil {
		return 0, errors.New("want a size, such as 4096, 512K, 64MiB or 1.5G")
	}
	size, _ := new(big.Rat).SetString(m[1]) // the syntax admits only decimals
	if unit := m[2]; unit != "" {
		size.Mul(size, big.NewRat(1024<<(10*strings.Index("kmgt", unit)), 1))
	} else if !size.IsInt() {
		return 0, errors.New("want a whole number of bytes, or a unit as in 1.5G")
	}
	n := new(big.Int).Quo(size.Num(), size.Denom())
	if n.Cmp(big.NewInt(math.MaxInt)) > 0 {
		return 0, fmt.Errorf("want a size of at most %d bytes", math.MaxInt)
	}
	return int(n.Int64()), nil
}

// ParseDuration parses a duration that is not negative, in the syntax of
// [time.ParseDuration] but in any letter case, and with spaces around units.
func ParseDuration(text string) (time.Duration, error) {
	text = normalize(text)
	d, err := time.ParseDuration(spacedUnit.ReplaceAllString(text, "$1"))
	if err != nil {
		if text != "" && strings.Trim(text, "0123456789.") == "" {
			return 0, fmt.Errorf("add a unit, as in %[1]sms or %[1]ss", text)
		}
		return 0, errors.New("want a duration, such as 500us, 30s or 1h30m")
	}
	if d < 0 {
		return 0, errors.New("want a duration that is not negative")
	}
	return d, nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	d, err := ParseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("want a duration above zero, such as 30s")
	}
	return d, err
}

// ParseFabric returns the name of a fabric in its usual spelling. The fabric
// need not be compiled in.
func ParseFabric(text string) (string, error) {
	if name := normalize(text); FabricNames == nil || slices.Contains(FabricNames, name) {
		return name, nil
	}
	return "", errors.New("want " + oneOf(FabricNames))
}

func parseBool(text string) (bool, error) {
	switch normalize(text) {
	case "1", "true", "yes", "on":
		return true, nil
	case "0", "false", "no", "off":
		return false, nil
	}
	return false, errors.New("want 1, true, yes or on; or 0, false, no or off")
}

func parseLevel(text string) (slog.Level, error) {
	var level slog.Level
	name := normalize(text)
	if !slices.Contains(levels, name) {
		return level, errors.New("want " + oneOf(levels))
	}
	err := level.UnmarshalText([]byte(name))
	return level, err
}

// atLeast returns a parser of whole numbers from least up.
func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("want a whole number from %d up", least)
		}
		return n, nil
	}
}

func verbatim(text string) (string, error) { return text, nil }

func normalize(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func oneOf(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " or " + names[last]
	}
	return strings.Join(names, "")
}
