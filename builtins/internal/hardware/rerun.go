package hardware

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpush/builtins/internal/bind"

	"go.starlark.net/starlark"
)

// again writes a workload's call as source, with the seed that it was given,
// but without its GPUs: the command line that reruns it names those.
func again(c *bind.Call, seed uint64) string {
	var args []string
	for _, name := range c.Decl().Signature().Keywords() {
		if c.Given(name) && !slices.Contains([]string{"devices", "pairs", "background", "optional", "seed"}, name) {
			args = append(args, name+"="+source(c.Argument(name)))
		}
	}
	return fmt.Sprintf("%s(%s)", c.Decl().FullName(), strings.Join(append(args, fmt.Sprint("seed=", seed)), ", "))
}

// source writes an argument as an expression.
func source(v starlark.Value) string {
	switch v := v.(type) {
	case bind.Duration:
		return strconv.Quote(v.String())
	case starlark.Sequence:
		var items []string
		for item := range starlark.Elements(v) {
			items = append(items, source(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return v.String()
}
