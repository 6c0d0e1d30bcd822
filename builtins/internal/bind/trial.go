package bind

import (
	"errors"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

var errTried = errors.New("the arguments are right")

// CheckLiterals says what a workload on GPUs would refuse among the arguments
// that are spelt out as a number, string or bool. It runs nothing.
func (e *Env) CheckLiterals(d *Decl, call *syntax.CallExpr) error {
	sig := d.Signature()
	if !d.module.Loads || !slices.Contains(sig.Keywords(), "devices") {
		return nil
	}
	var args starlark.Tuple
	var kwargs []starlark.Tuple
	for _, arg := range call.Args {
		if named, ok := arg.(*syntax.BinaryExpr); ok && named.Op == syntax.EQ {
			kwargs = append(kwargs, starlark.Tuple{starlark.String(named.X.(*syntax.Ident).Name), literal(named.Y)})
		} else {
			args = append(args, literal(arg))
		}
	}
	values, _, err := sig.bind(nil, args, kwargs)
	if err == nil {
		_, err = d.Impl.call(&Call{Env: e, Ctx: e.ctx, decl: d, values: values, trial: true})
	}
	if errors.Is(err, errTried) {
		return nil
	}
	return err
}
