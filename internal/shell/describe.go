package shell

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"gpush/builtins"
	"gpush/internal/clock"
	"gpush/internal/event"
)

// Doc returns the script's docstring, or "" if it has none or does not parse.
func (s *Source) Doc() string {
	tree, err := s.Parse()
	if err != nil || len(tree.Stmts) == 0 {
		return ""
	}
	if stmt, ok := tree.Stmts[0].(*syntax.ExprStmt); ok {
		if literal, ok := stmt.X.(*syntax.Literal); ok {
			doc, _ := literal.Value.(string)
			return strings.TrimSpace(doc)
		}
	}
	return ""
}

type discard struct{}

func (discard) Emit(event.Event) {}

// Describe returns the page for RECIPE --help. It runs only the statements that
// the call of params() needs, and those cannot reach the hardware. With an
// error it still returns the docstring.
func Describe(ctx context.Context, src *Source, lookupEnv func(string) (string, bool)) (string, error) {
	page := ""
	if doc := src.Doc(); doc != "" {
		page = doc + "\n\n"
	}
	tree, err := src.Parse()
	if err != nil {
		return page, err
	}
	tree.Stmts = neededForParams(tree.Stmts)
	s := New(builtins.NewEnv(ctx, builtins.Config{Clock: clock.Real{}, Sink: discard{}, Stdout: io.Discard, LookupEnv: lookupEnv}))
	f, err := s.compileTree(src, tree, nil)
	var params []builtins.Param
	if err == nil && s.mentions {
		params, err = s.env.Describe(func(thread *starlark.Thread) error { return s.init(thread, f) })
	}
	if err != nil {
		return page, s.locate(err)
	}

	command := src.Name
	if strings.HasPrefix(command, shipped) {
		command = src.Recipe
	}
	if len(params) == 0 {
		return page + "Usage: gpush " + command + "\n\nIt has no parameters.\n", nil
	}
	page += "Usage: gpush " + command + " [name=value ...]\n\nParameters, with their defaults:\n"
	settings, width := make([]string, len(params)), 0
	for i, p := range params {
		if settings[i] = p.Name + "=" + p.DefaultText(); len(settings[i]) <= 36 {
			width = max(width, len(settings[i]))
		}
	}
	for i, p := range params {
		page += builtins.Entry(settings[i], width, fmt.Sprintf("%s (%s)", p.Doc, p.Type))
	}
	return page, nil
}

// neededForParams returns the top-level statement that calls params and those
// before it that set a name it needs. If a function makes the call, it returns all.
func neededForParams(stmts []syntax.Stmt) []syntax.Stmt {
	last := slices.IndexFunc(stmts, func(stmt syntax.Stmt) bool {
		_, def := stmt.(*syntax.DefStmt)
		return !def && callsParams(stmt)
	})
	if last < 0 {
		return stmts
	}
	needed := map[string]bool{}
	keep := make([]bool, last+1)
	for grew := true; grew; { // a function may use a name that is set after it
		grew = false
		for i, stmt := range stmts[:last+1] {
			if keep[i] || i != last && !sets(stmt, needed) {
				continue
			}
			keep[i], grew = true, true
			eachUse(stmt, func(name string) { needed[name] = true })
		}
	}
	var kept []syntax.Stmt
	for i, stmt := range stmts[:last+1] {
		if keep[i] {
			kept = append(kept, stmt)
		}
	}
	return kept
}

func callsParams(stmt syntax.Stmt) (found bool) {
	syntax.Walk(stmt, func(n syntax.Node) bool {
		if call, ok := n.(*syntax.CallExpr); ok {
			id, ok := call.Fn.(*syntax.Ident)
			found = found || ok && id.Name == "params"
		}
		return !found
	})
	return found
}

// eachUse visits the names in n, less those of keywords and fields.
func eachUse(n syntax.Node, visit func(string)) {
	syntax.Walk(n, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Ident:
			visit(n.Name)
		case *syntax.DotExpr:
			eachUse(n.X, visit)
			return false
		case *syntax.BinaryExpr:
			if n.Op == syntax.EQ {
				eachUse(n.Y, visit)
				return false
			}
		}
		return true
	})
}

// sets reports whether stmt binds one of the names, or changes its value as
// x[k] = v and x.update(...) do.
func sets(stmt syntax.Stmt, names map[string]bool) (found bool) {
	target := func(n syntax.Node) { eachUse(n, func(name string) { found = found || names[name] }) }
	syntax.Walk(stmt, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.DefStmt:
			target(n.Name)
			return false
		case *syntax.LoadStmt:
			for _, id := range n.To {
				target(id)
			}
		case *syntax.AssignStmt:
			target(n.LHS)
		case *syntax.CallExpr:
			method, ok := n.Fn.(*syntax.DotExpr)
			if ok && slices.Contains([]string{"update", "append", "extend", "insert", "pop", "remove", "setdefault", "clear"}, method.Name.Name) {
				target(method.X)
			}
		}
		return true
	})
	return found
}
