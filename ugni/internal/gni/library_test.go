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

func TestStatusOutsideTheLibrarysTable(t *testing.T) {
	require.EqualError(t, status(14), "uGNI code 14")
}
