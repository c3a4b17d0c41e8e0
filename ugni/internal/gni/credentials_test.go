//go:build ugni && linux && cgo

package gni

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCredentials(t *testing.T) {
	for _, c := range []struct {
		ptag, cookie, device string
		want                 credentials
		says                 string
	}{
		{ptag: "153:154", cookie: "4286513152:1", device: "1:0", want: credentials{153, 4286513152, 1}},
		{ptag: " 7\r\n", cookie: "-8454144", want: credentials{7, 4286513152, 0}},
		{cookie: "1", says: "lacks PMI_GNI_PTAG, which"},
		{says: "lacks PMI_GNI_PTAG and PMI_GNI_COOKIE"},
		{says: "plain srun"},
		{ptag: "256", cookie: "1", says: `PMI_GNI_PTAG="256"`},
		{ptag: "1", cookie: "4294967296", says: `PMI_GNI_COOKIE="4294967296"`},
		{ptag: "1", cookie: "1", device: ":0", says: `PMI_GNI_DEV_ID=":0"`},
	} {
		env := map[string]string{"PMI_GNI_PTAG": c.ptag, "PMI_GNI_COOKIE": c.cookie, "PMI_GNI_DEV_ID": c.device}
		got, err := readCredentials(func(name string) string { return env[name] })
		if c.says != "" {
			require.ErrorContains(t, err, c.says)
			continue
		}
		require.NoError(t, err)
		require.Equal(t, c.want, got)
	}
}
