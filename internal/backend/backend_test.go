package backend_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/backend"
	"github.com/weft-hpc/weft/internal/settings"
)

func TestEveryFabricIsASettingInOrderOfPreference(t *testing.T) {
	var names []string
	for _, b := range backend.All() {
		name, err := settings.ParseFabric(strings.ToUpper(b.Name))
		assert.NoError(t, err)
		names = append(names, name)
	}
	assert.Subset(t, names, settings.FabricNames)
	assert.Equal(t, []string{"fallback", "shm", "tcp", "loopback"}, names[len(names)-4:], "a vendor's fabric comes first")
}

func TestChooseRefusesAnUnknownName(t *testing.T) {
	_, err := backend.Choose("ib")
	assert.ErrorContains(t, err, `there is no fabric "ib": the names are loopback, shm`)
}
