package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gpush/internal/node"
	"gpush/internal/sim"
)

// hardwareFlags choose between this machine, a simulated one and a replay.
type hardwareFlags struct {
	sim    string
	faults []string
}

func (f *hardwareFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.sim, "sim", "", "use a simulated node: `MODELxCOUNT`, of "+strings.Join(sim.Profiles(), ", ")+"; or replay a file from gpush snapshot or nvidia-smi -q -x")
	flags.Lookup("sim").NoOptDefVal = sim.DefaultProfile
	flags.StringArrayVar(&f.faults, "fault", nil, "give the simulated node a fault, `KIND[:key=value,...]` (repeatable)")
	_ = cmd.RegisterFlagCompletionFunc("fault", cobra.FixedCompletions(sim.FaultKinds(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *hardwareFlags) hardware(cmd *cobra.Command) (node.Hardware, error) {
	switch {
	case cmd.Flags().Changed("sim"):
		machine, err := sim.New(f.sim, f.faults, os.LookupEnv)
		if err != nil {
			return node.Hardware{}, err
		}
		return machine.Hardware(), nil
	case len(f.faults) > 0:
		return node.Hardware{}, errors.New("--fault needs --sim: gpush never injects a fault into real hardware")
	}
	return node.RealHardware(), nil
}
