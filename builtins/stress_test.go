package builtins_test

import (
	"testing"

	"gpush/internal/shell/shelltest"
)

func TestWorkloads(t *testing.T) {
	shelltest.RunFile(t, "testdata/workloads/workloads.star", faultyHost())
}
