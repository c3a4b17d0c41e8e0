//go:build ugni && linux && cgo

package ugni_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/fabric/comm"
)

func TestInitSaysWhatIsMissing(t *testing.T) {
	if os.Getenv("WEFTTEST_UGNI_COOKIE") == "" {
		t.Skip("the test steers the model of build/models/ugni")
	}
	for _, c := range []struct{ name, variable, value, says, omits string }{
		{"device", "WEFTTEST_UGNI_DEVICE", "none", "no Gemini or Aries device", "credentials"},
		{"cookie", "PMI_GNI_COOKIE", "", "no network credentials: the environment lacks PMI_GNI_COOKIE", "device"},
		{"permission", "PMI_GNI_COOKIE", "65536", "credentials: GNI_CdmAttach: GNI_RC_PERMISSION_ERROR", "lacks"},
		{"second device", "PMI_GNI_DEV_ID", "1", "using device 1", "lacks"},
		{"registrations", "WEFTTEST_UGNI_REGISTRATIONS", "1", "GNI_MemRegister: GNI_RC_ERROR_RESOURCE", "credentials"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			_, err := comm.Init(t.Context(), comm.WithFabric("ugni"))
			require.ErrorContains(t, err, c.says)
			require.NotContains(t, err.Error(), c.omits)
		})
	}
}
