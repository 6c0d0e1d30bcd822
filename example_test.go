package gpush_test

import (
	"context"
	"fmt"
	"log"

	"gpush"
	"gpush/builtins"
)

// A program adds a builtin of its own, runs a recipe on a simulated node that has a bad GPU, and reads the report.
func ExampleRun() {
	site := builtins.Module{Name: "site", Doc: "Our inventory.", Members: []builtins.Decl{{
		Sig:  "gpus_ordered()",
		Doc:  "Returns how many GPUs this node should have.",
		Impl: builtins.Func(func(*builtins.Call) (int, error) { return 2, nil }),
	}}}
	report, err := gpush.Run(context.Background(), gpush.Options{
		Code: `
load("@gpush//lib/health.star", "health")
health(expect_gpus = site.gpus_ordered())`,
		Modules: []builtins.Module{site},
		Sim:     "h100x2", // leave it out to test this machine
		Faults:  []string{"remap-failed:gpu=1"},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, part := range report.Parts[:3] { // the GPUs come first, and then the host's parts
		fmt.Println(part.ID, part.Verdict)
	}
	// Output:
	// gpu0 pass
	// gpu1 fail
	// mlx5_0 pass
}
