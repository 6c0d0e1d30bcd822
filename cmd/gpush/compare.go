package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"gpush/internal/compare"
)

func compareCommand() *cobra.Command {
	var outputs []string
	cmd := &cobra.Command{
		Use:   "compare REPORT|DIR... [-o OUT]",
		Short: "Find failed nodes, slow GPUs and changes among many reports",
		Long: `Find failed nodes, slow GPUs, odd versions and changes among many .json reports
and .jsonl journals. Each node is judged by its latest run.

Exit status: 0 nothing found; 1 a failed node or an outlier; 2 the command line is
wrong; 3 a node was not tested to the end, or a file could not be read or written.`,
		Example:           "  gpush compare reports/ -o fleet.html",
		Args:              withUsage(cobra.MinimumNArgs(1)),
		ValidArgsFunction: completeReport,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkOutputs(outputs, compare.CheckOutput); err != nil {
				return err
			}
			fleet, text := compare.Files(args), cmd.OutOrStdout()
			if slices.Contains(outputs, "-") {
				text = cmd.ErrOrStderr()
			}
			status := writeOutputs(cmd, outputs, fleet) // first, since a reader of the text may close the pipe
			fmt.Fprint(text, fleet.Text())
			return exitWith(cmp.Or(fleet.ExitCode, status))
		},
	}
	cmd.Flags().StringArrayVarP(&outputs, "output", "o", nil, "also write an .html or .json `FILE` (repeatable; - is JSON on stdout)")
	return cmd
}
