package builtins

// modules lists every declaration, in the order of the reference page.
func modules() []Module {
	return []Module{
		paramsModule(), recordModule(), formatModule(), tableModule(), plotModule(), numbersModule(), coreModule(),
		checkModule(),

		deviceType(),

		monitorModule(),
		monitorType(),
		hostModule(),

		jsonModule(),
		mathModule(),
		timeModule(),
	}
}

// state is what the modules keep during a run. Its zero value is ready for use.
type state struct {
	devices map[int]*Device // by index, so that a GPU is always the same value

	monitors map[*Monitor]bool // those running
}
