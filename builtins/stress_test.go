package builtins_test

import (
	"testing"

	"gpush/internal/node"
	"gpush/internal/shell/shelltest"
)

func TestWorkloads(t *testing.T) {
	shelltest.RunFile(t, "testdata/workloads/workloads.star", func(t *testing.T) node.Hardware { return simulatedNode("h100x2")(t) })
}
