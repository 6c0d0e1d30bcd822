package builtins_test

import "testing"

func TestLaunchTmp(t *testing.T) { runChunks(t, "launch.star", stubHardware, map[string]bool{}) }
