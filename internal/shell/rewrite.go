package shell

import (
	"fmt"
	"slices"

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

// lengthGuard is the name, which no script can spell, of checkLength.
const lengthGuard = "<length>"

// guardLengths passes the n of [x] * n and the range of list(range(...)) through
// checkLength, since running out of memory would kill the process without a report.
func guardLengths(f *syntax.File) {
	guard := func(e *syntax.Expr, at syntax.Position, times int) {
		*e = callOf(lengthGuard, at, *e, &syntax.Literal{Token: syntax.INT, TokenPos: at, Value: int64(times)})
	}
	syntax.Walk(f, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.BinaryExpr:
			if list, ok := n.X.(*syntax.ListExpr); ok && n.Op == syntax.STAR {
				guard(&n.Y, n.OpPos, len(list.List))
			} else if list, ok := n.Y.(*syntax.ListExpr); ok && n.Op == syntax.STAR {
				guard(&n.X, n.OpPos, len(list.List))
			}
		case *syntax.CallExpr:
			if slices.Contains([]string{"list", "tuple", "set", "sorted", "reversed", "enumerate"}, callee(n)) &&
				len(n.Args) > 0 && callee(n.Args[0]) == "range" {
				guard(&n.Args[0], n.Lparen, 1)
			}
		}
		return true
	})
}

// callee returns f for f(...), and for the REPL's <globals>.f(...).
func callee(e syntax.Expr) string {
	if call, ok := e.(*syntax.CallExpr); ok {
		switch fn := call.Fn.(type) {
		case *syntax.Ident:
			return fn.Name
		case *syntax.DotExpr:
			return fn.Name.Name
		}
	}
	return ""
}

func checkLength(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	n, ok := starlark.AsFloat(args[0])
	if !ok {
		n = float64(starlark.Len(args[0]))
	}
	if times, _ := starlark.AsFloat(args[1]); n*times > maxLength {
		return nil, fmt.Errorf("a list of %.0f items is over the limit of %d", n*times, maxLength)
	}
	return args[0], nil
}
