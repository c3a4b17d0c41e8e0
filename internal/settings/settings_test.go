package settings_test

import (
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/weft-hpc/weft/internal/backend" // which names the fabrics
	"github.com/weft-hpc/weft/internal/settings"
)

// setOnly makes pairs the only settings in the environment.
func setOnly(t *testing.T, pairs ...string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(strings.ToUpper(name), "WEFT_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestDefaults(t *testing.T) {
	setOnly(t, "WEFT_SPIN= \r")
	s, err := settings.Load()
	require.NoError(t, err)
	assert.Equal(t, settings.Settings{
		Log: slog.LevelWarn, Spin: 500 * time.Microsecond, UnmatchedLimit: 64 << 20,
		BufferedLimit: 128 << 20, ScratchSize: -1, CrossCopy: true, CacheHints: true, ConnectTimeout: 30 * time.Second,
		Rank: -1, StartTimeout: 2 * time.Minute, PeerTimeout: time.Minute, Stall: time.Minute,
		Shm: true, RegCache: 1 << 30,
	}, s)
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	setOnly(t, "WEFT_FABRIC= TCP\r", "WEFT_CHECK=Yes", "WEFT_LOG=DEBUG", "WEFT_SPIN=0",
		"WEFT_UNMATCHED_LIMIT=1.5g", "WEFT_BUFFERED_LIMIT=64 mb", "WEFT_SCRATCH_SIZE=0",
		"WEFT_CROSS_COPY=OFF", "WEFT_CACHE_HINTS=0", "WEFT_CONNECT_TIMEOUT=1 M 30 S", "WEFT_SHM=No", "WEFT_REG_CACHE=256M")
	s, err := settings.Load()
	require.NoError(t, err)
	assert.Equal(t, settings.Settings{
		Fabric: "tcp", Check: true, Log: slog.LevelDebug, UnmatchedLimit: 3 << 29,
		BufferedLimit: 64 << 20, ConnectTimeout: 90 * time.Second, Rank: -1, StartTimeout: 2 * time.Minute, PeerTimeout: time.Minute, Stall: time.Minute,
		RegCache: 256 << 20,
	}, s)
	assert.Empty(t, settings.Unknown())
}

func TestEveryBadValueIsNamed(t *testing.T) {
	setOnly(t)
	defaults, err := settings.Load()
	require.NoError(t, err)
	setOnly(t, "WEFT_FABRIC=ib", "WEFT_CHECK=2", "WEFT_LOG=loud", "WEFT_SPIN=5",
		"WEFT_SCRATCH_SIZE=-1", "WEFT_CONNECT_TIMEOUT=0")
	s, err := settings.Load()
	for _, want := range []string{
		`WEFT_FABRIC="ib": want loopback, shm, tcp, fallback, ucx, ugni, ofi or mxm`,
		`WEFT_CHECK="2": want 1, true`,
		`WEFT_LOG="loud": want debug, info, warn or error`,
		`WEFT_SPIN="5": add a unit, as in 5ms or 5s`,
		`WEFT_SCRATCH_SIZE="-1": want a size`,
		`WEFT_CONNECT_TIMEOUT="0": want a duration above zero`,
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, defaults, s)
}

func TestRows(t *testing.T) {
	setOnly(t, "WEFT_SPIN=1ms ")
	for _, r := range settings.Rows() {
		assert.NotEmpty(t, r.Help, r.Name)
		assert.Equal(t, r.Name == "WEFT_SPIN", r.Set, r.Name)
		if r.Set {
			assert.Equal(t, "1ms", r.Value)
		} else {
			assert.Equal(t, r.Default, r.Value)
		}
	}
}

func TestTheSecretIsNeverShown(t *testing.T) {
	setOnly(t, "WEFT_SECRET=Open Sesame\r", "WEFT_SECERT=Open Sesame")
	s, err := settings.Load()
	require.NoError(t, err)
	assert.Equal(t, "Open Sesame", s.Secret)
	assert.NotContains(t, fmt.Sprint(settings.Rows(), settings.Unknown()), "Sesame")
}

func TestUnknown(t *testing.T) {
	setOnly(t, "WEFT_FABIRC=tcp", "WEFT_SCRATCH=1M", "WEFT_BANANA=1", "WEFTTEST_X=1", "weft_check=1")
	want := []string{
		`unknown setting WEFT_BANANA is ignored; "weft info" lists the settings`,
		"unknown setting WEFT_FABIRC is ignored; did you mean WEFT_FABRIC?",
		"unknown setting WEFT_SCRATCH is ignored; did you mean WEFT_SCRATCH_SIZE?",
	}
	if runtime.GOOS != "windows" {
		want = append(want, "unknown setting weft_check is ignored; did you mean WEFT_CHECK?")
	}
	assert.Equal(t, want, settings.Unknown())
}
