package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRanByHan(t *testing.T) {
	const selected = "[node0:7] coll:base:comm_select: selecting         han, priority 100, Enabled\n"
	assert.Nil(t, ranByHan([]byte(selected)), "being selected is not enough")
	assert.Equal(t, []string{"allreduce", "bcast"}, ranByHan([]byte(selected+`
[node0:7] coll:han:get_algorithm bcast size:8 algorithm:0 default
[node0:7] coll:han:get_algorithm allreduce size:8 algorithm:0 default
[node1:9] coll:han:get_algorithm bcast size:8 algorithm:0 default`)))
}
