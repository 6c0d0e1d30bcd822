package builtins

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
)

// again writes a workload's call as source, with the seed that it was given,
// but without its GPUs: the command line that reruns it names those.
func (c *Call) again(seed uint64) string {
	var args []string
	for i, p := range c.decl.Signature().params {
		if c.Given(p.name) && !slices.Contains([]string{"devices", "pairs", "background", "optional", "seed"}, p.name) {
			args = append(args, p.name+"="+source(c.values[i]))
		}
	}
	return fmt.Sprintf("%s(%s)", c.decl.FullName(), strings.Join(append(args, fmt.Sprint("seed=", seed)), ", "))
}

// source writes an argument as an expression.
func source(v starlark.Value) string {
	switch v := v.(type) {
	case duration:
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
