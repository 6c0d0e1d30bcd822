package general

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gpush/builtins/internal/bind"

	starmath "go.starlark.net/lib/math"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

func numbersModule() bind.Module {
	return bind.Module{Pure: true, Members: []bind.Decl{{
		Sig:     "sum(items, start=None)",
		Doc:     "Adds up numbers or durations. A None among them is an error, since the total would be too low.",
		Example: `print(sum([1, 2, 3.5]))`,
		Impl:    bind.Func(sum),
	}, {
		Sig:     "round(x, digits=None)",
		Doc:     "Rounds to an int, or to a float with so many decimals. A half goes to the even side, and None stays None.",
		Example: `print(round(698.76), round(698.76, 1))`,
		Impl:    bind.Func(round),
	}, {
		Sig:     "mean(items)",
		Doc:     "Returns the average of the numbers, skipping None. With no number, or with a NaN, it is None.",
		Example: `print(mean([690, None, 700]))`,
		Impl: statistic(func(xs []float64) (total float64) {
			for _, x := range xs {
				total += x
			}
			return total / float64(len(xs))
		}),
	}, {
		Sig:     "median(items)",
		Doc:     "Returns the middle of the numbers, skipping None. With no number, or with a NaN, it is None.",
		Example: `print(median([810, 805, 402, None]))`,
		Impl: statistic(func(xs []float64) float64 {
			slices.Sort(xs)
			return (xs[(len(xs)-1)/2] + xs[len(xs)/2]) / 2
		}),
	}}}
}

// listArg takes a list, tuple, set or range, and not a lone item.
type listArg []starlark.Value

func (l *listArg) Unpack(v starlark.Value) (err error) {
	_, sequence := v.(starlark.Sequence)
	if _, mapping := v.(starlark.Mapping); mapping || !sequence {
		return fmt.Errorf("got %s, want a list", v.Type())
	}
	*l, err = bind.ItemsOf(v)
	return err
}

func sum(c *bind.Call) (total starlark.Value, err error) {
	var items listArg
	if err := c.Unpack(&items, &total); err != nil {
		return nil, err
	}
	for i, item := range items {
		if item == starlark.None {
			return nil, fmt.Errorf("item %d is None, a missing reading", i)
		}
		if _, ok := item.(bind.Duration); ok && total == nil {
			total = bind.Duration(0)
		} else if total == nil {
			total = starlark.MakeInt(0)
		}
		if total, err = starlark.Binary(syntax.PLUS, total, item); err != nil {
			return nil, fmt.Errorf("item %d: %w", i, err)
		}
	}
	if total == nil {
		return starlark.MakeInt(0), nil
	}
	return total, nil
}

func round(c *bind.Call) (starlark.Value, error) {
	var v starlark.Value
	var digits int64
	if err := c.Unpack(&v, bind.Between(&digits, -300, 300)); err != nil || bind.Absent(v) {
		return starlark.None, err
	}
	x, ok := starlark.AsFloat(v)
	_, whole := v.(starlark.Int)
	switch {
	case !ok:
		return nil, fmt.Errorf("got %s, want a number", v.Type())
	case whole && digits >= 0:
		return v, nil
	case digits > 0: // in decimal, where scaling would itself round
		x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'f', int(digits), 64), 64)
	default:
		unit := math.Pow10(int(-digits))
		x = math.RoundToEven(x/unit) * unit
	}
	if whole || !c.Given("digits") {
		return starlark.NumberToInt(starlark.Float(x))
	}
	return starlark.Float(x), nil
}

func statistic(of func([]float64) float64) bind.Impl {
	return bind.Func(func(c *bind.Call) (*float64, error) {
		var items listArg
		if err := c.Unpack(&items); err != nil {
			return nil, err
		}
		var xs []float64
		for i, item := range items {
			if x, ok := starlark.AsFloat(item); ok {
				xs = append(xs, x)
			} else if item != starlark.None {
				return nil, fmt.Errorf("item %d: got %s, want a number or None", i, item.Type())
			}
		}
		if len(xs) == 0 || slices.ContainsFunc(xs, math.IsNaN) {
			return nil, nil
		}
		return new(of(xs)), nil
	})
}

func mathModule() bind.Module {
	m := bind.Module{Name: "math", Pure: true, Doc: "Functions of numbers. Where the result is not a finite number it is None.", Members: []bind.Decl{
		{Sig: "pi", Doc: "The circle's constant.", Example: "print(math.pi)", Impl: bind.Const(math.Pi)},
		{Sig: "e", Doc: "The base of natural logarithms.", Example: "print(math.e)", Impl: bind.Const(math.E)},
	}}
	for _, f := range [][3]string{
		{"ceil(x)", "The least int that is not below `x`.", "2.1"},
		{"floor(x)", "The greatest int that is not above `x`.", "2.9"},
		{"round(x)", "The nearest whole float; a half goes away from zero.", "2.5"},
		{"fabs(x)", "The absolute value, as a float.", "-2"},
		{"copysign(x, y)", "`x` with the sign of `y`.", "2, -1"},
		{"mod(x, y)", "The remainder of `x / y`, with the sign of `x`.", "7, 2"},
		{"remainder(x, y)", "The IEEE 754 remainder of `x / y`.", "7, 2"},
		{"pow(x, y)", "`x` to the power `y`.", "2, 10"},
		{"sqrt(x)", "The square root.", "2"},
		{"exp(x)", "e to the power `x`.", "1"},
		{"log(x, base=e)", "The logarithm.", "1024, 2"},
		{"hypot(x, y)", "The length of the vector (x, y).", "3, 4"},
		{"gamma(x)", "The gamma function.", "5"},
		{"degrees(x)", "Radians as degrees.", "math.pi"},
		{"radians(x)", "Degrees as radians.", "180"},
		{"sin(x)", "The sine.", "1"}, {"cos(x)", "The cosine.", "1"}, {"tan(x)", "The tangent.", "1"},
		{"asin(x)", "The arc sine.", "1"}, {"acos(x)", "The arc cosine.", "1"}, {"atan(x)", "The arc tangent.", "1"},
		{"atan2(y, x)", "The angle of the vector (x, y).", "1, 1"},
		{"sinh(x)", "The hyperbolic sine.", "1"}, {"cosh(x)", "The hyperbolic cosine.", "1"}, {"tanh(x)", "The hyperbolic tangent.", "1"},
		{"asinh(x)", "The inverse of sinh.", "1"}, {"acosh(x)", "The inverse of cosh.", "2"}, {"atanh(x)", "The inverse of tanh.", "0.5"},
	} {
		d := bind.Decl{Sig: f[0], Doc: f[1], Impl: bind.Func(callMath)}
		d.Example = "print(math." + d.Name() + "(" + f[2] + "))"
		m.Members = append(m.Members, d)
	}
	return m
}

func callMath(c *bind.Call) (starlark.Value, error) {
	args := make(starlark.Tuple, 2)
	if err := c.Unpack([]any{&args[0], &args[1]}[:len(c.Decl().Signature().Keywords())]...); err != nil {
		return nil, err
	}
	args = slices.DeleteFunc(args, func(v starlark.Value) bool { return v == nil })
	v, err := bind.CallLibrary(starmath.Module.Members[c.Decl().Name()], args, nil)
	if bind.Absent(v) {
		return starlark.None, err
	}
	return v, err
}
