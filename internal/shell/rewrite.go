package shell

import (
	"fmt"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// callOf returns the expression name(args...).
func callOf(name string, at syntax.Position, args ...syntax.Expr) syntax.Expr {
	return &syntax.CallExpr{Fn: &syntax.Ident{NamePos: at, Name: name}, Lparen: at, Args: args, Rparen: at}
}

// isBuiltin reports whether a resolved n is the builtin of that name.
func isBuiltin(n syntax.Node, name string) bool {
	id, ok := n.(*syntax.Ident)
	if !ok || id.Name != name {
		return false
	}
	b, ok := id.Binding.(*resolve.Binding)
	return ok && b.Scope == resolve.Predeclared
}

// printPages turns the statements table(...) and plot(...) into print(...) of
// them. People write it both ways, and either would otherwise be a silent slip.
func printPages(resolved *syntax.File) {
	syntax.Walk(resolved, func(n syntax.Node) bool {
		if stmt, ok := n.(*syntax.ExprStmt); ok {
			if call, ok := stmt.X.(*syntax.CallExpr); ok && (isBuiltin(call.Fn, "table") || isBuiltin(call.Fn, "plot")) {
				stmt.X = callOf("print", syntax.Start(call), call)
			}
		}
		return true
	})
}

// repeatGuard is the name, which no script can spell, of checkRepeat.
const repeatGuard = "<repeat>"

// guardRepeats passes the n of each [x] * n through checkRepeat, since running
// out of memory would kill the process without a report.
func guardRepeats(f *syntax.File) {
	syntax.Walk(f, func(n syntax.Node) bool {
		product, ok := n.(*syntax.BinaryExpr)
		if !ok || product.Op != syntax.STAR {
			return true
		}
		list, count := product.X, &product.Y
		if _, ok := list.(*syntax.ListExpr); !ok {
			list, count = product.Y, &product.X
		}
		if list, ok := list.(*syntax.ListExpr); ok {
			at := product.OpPos
			length := &syntax.Literal{Token: syntax.INT, TokenPos: at, Value: int64(len(list.List))}
			*count = callOf(repeatGuard, at, *count, length)
		}
		return true
	})
}

func checkRepeat(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	count, _ := starlark.AsFloat(args[0])
	if length, _ := starlark.AsFloat(args[1]); count*length > maxRepeat {
		return nil, fmt.Errorf("a list of %.0f items is over the limit of %d: a Buffer's fill() sets many values", count*length, maxRepeat)
	}
	return args[0], nil
}
