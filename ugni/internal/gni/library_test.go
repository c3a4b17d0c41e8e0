//go:build ugni && linux && cgo

package gni

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDescribe(t *testing.T) {
	if os.Getenv("WEFTTEST_UGNI_COOKIE") == "" {
		t.Skip("the test steers the model of build/models/ugni")
	}
	t.Setenv("WEFTTEST_UGNI_DEVICE", "gemini")
	text, err := Describe()
	require.NoError(t, err)
	require.Equal(t, "uGNI 0.92.0, on Gemini", text)
}

func TestRegistrationLimit(t *testing.T) {
	if os.Getenv("WEFTTEST_UGNI_COOKIE") == "" {
		t.Skip("the test steers the model of build/models/ugni")
	}
	t.Setenv("WEFTTEST_UGNI_REGISTRATIONS", "3000")
	require.Equal(t, 3000, registrationLimit(Aries, credentials{}))
	require.Equal(t, 2048, registrationLimit(Gemini, credentials{}))
	require.Equal(t, 4096, registrationLimit(Aries, credentials{device: 1}), "the driver does not answer")
	t.Setenv("WEFTTEST_UGNI_REGISTRATIONS", "0")
	require.Equal(t, 4096, registrationLimit(Aries, credentials{}), "the driver names no limit")
}

func TestStatusOutsideTheLibrarysTable(t *testing.T) {
	require.EqualError(t, status(14), "uGNI code 14")
}
