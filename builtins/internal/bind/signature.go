package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// A Signature is the parameters of a builtin.
type Signature struct {
	params     []parameter
	positional int // how many of params can be given by position
	rest       int // index of *args, or -1
	keywords   int // index of **kwargs, or -1
}

type parameter struct {
	name     string
	optional bool
	literal  starlark.Value // the default, if it is a number, string or bool
	word     string         // the default, if it is a name such as all
}

// parseSignature panics on a malformed declaration, which the tests rule out.
func parseSignature(sig string) *Signature {
	_, params, _ := strings.Cut(sig, "(")
	file, err := new(syntax.FileOptions).Parse(sig, "def f("+params+": pass", 0)
	if err != nil {
		panic(err)
	}
	return SignatureOf(file.Stmts[0].(*syntax.DefStmt))
}

// SignatureOf returns the signature of a function definition.
func SignatureOf(def *syntax.DefStmt) *Signature {
	s := &Signature{rest: -1, keywords: -1}
	starred := false
	for _, expr := range def.Params {
		var p parameter
		switch expr := expr.(type) {
		case *syntax.Ident:
			p.name = expr.Name
		case *syntax.BinaryExpr:
			p = parameter{name: expr.X.(*syntax.Ident).Name, optional: true}
			if id, ok := expr.Y.(*syntax.Ident); ok {
				p.word = id.Name
			}
			p.literal = literal(expr.Y)
		case *syntax.UnaryExpr:
			starred = true
			if expr.X == nil {
				continue
			}
			p = parameter{name: expr.Op.String() + expr.X.(*syntax.Ident).Name, optional: true}
			if expr.Op == syntax.STAR {
				s.rest = len(s.params)
			} else {
				s.keywords = len(s.params)
			}
		}
		s.params = append(s.params, p)
		if !starred {
			s.positional++
		}
	}
	return s
}

// literal returns the number, string or bool that e spells, or nil.
func literal(e syntax.Expr) starlark.Value {
	switch e := e.(type) {
	case *syntax.Ident:
		if e.Name == "True" || e.Name == "False" {
			return starlark.Universe[e.Name]
		}
	case *syntax.Literal:
		v, _ := starlark.EvalExprOptions(new(syntax.FileOptions), new(starlark.Thread), e, nil)
		return v
	case *syntax.UnaryExpr:
		if x := literal(e.X); x != nil && e.Op == syntax.MINUS {
			v, _ := starlark.Unary(e.Op, x)
			return v
		}
	}
	return nil
}

// Keywords lists the names that a call may use as keywords.
func (s *Signature) Keywords() []string {
	var names []string
	for _, p := range s.params {
		if p.name[0] != '*' {
			names = append(names, p.name)
		}
	}
	return names
}

// Check says what is wrong with a call that has so many positional arguments
// and these keywords. If open, the call passes more through * or **.
func (s *Signature) Check(positional int, keywords []string, open bool) error {
	args := slices.Repeat(starlark.Tuple{starlark.None}, positional)
	kwargs := make([]starlark.Tuple, len(keywords))
	for i, name := range keywords {
		kwargs[i] = starlark.Tuple{starlark.String(name), starlark.None}
	}
	values, _, err := s.bind(nil, args, kwargs)
	if err != nil || open {
		return err
	}
	return s.complete(values)
}

// bind returns a value, or nil, for each parameter, and the keywords that go to **kwargs.
func (s *Signature) bind(room []starlark.Value, args starlark.Tuple, kwargs []starlark.Tuple) (values []starlark.Value, extra []starlark.Tuple, err error) {
	values = room[:0]
	values = append(values, make([]starlark.Value, len(s.params))...)
	n := copy(values[:s.positional], args)
	if s.rest >= 0 {
		values[s.rest] = args[n:]
	} else if n < len(args) {
		return nil, nil, fmt.Errorf("got %d positional arguments, want at most %d", len(args), n)
	}
	for _, kv := range kwargs {
		name := string(kv[0].(starlark.String))
		switch i := slices.IndexFunc(s.params, func(p parameter) bool { return p.name == name }); {
		case i >= 0 && i != s.rest && i != s.keywords:
			if values[i] != nil {
				return nil, nil, fmt.Errorf("got two values for %s", name)
			}
			values[i] = kv[1]
		case s.keywords >= 0:
			extra = append(extra, kv)
		default:
			return nil, nil, fmt.Errorf("unknown keyword %s%s", name, Choices(name, s.Keywords()))
		}
	}
	return values, extra, nil
}

func (s *Signature) complete(values []starlark.Value) error {
	for i, p := range s.params {
		if values[i] == nil && !p.optional {
			return fmt.Errorf("missing argument %s", p.name)
		}
	}
	return nil
}

// Suggest returns " (did you mean x?)" for the name that is nearest to a
// misspelt one, or "" if none is near.
func Suggest(name string, names []string) string {
	fold := strings.NewReplacer("_", "", "-", "")
	typed := fold.Replace(strings.ToLower(name))
	best, least := "", min((len(typed)+4)/3, len(typed)-1, 4)
	for _, candidate := range names {
		folded := fold.Replace(strings.ToLower(candidate))
		if len(typed) > len(folded)+least {
			continue
		}
		distance := levenshtein.ComputeDistance(typed, folded)
		if len(typed) >= 4 && strings.HasPrefix(folded, typed) || // temp for temp_c
			distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(folded)))) { // two letters swapped
			distance = min(distance, 1)
		}
		if distance < least && candidate != name {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + best + "?)"
}

// Choices is Suggest, falling back on the whole list.
func Choices(name string, names []string) string {
	if hint := Suggest(name, names); hint != "" || len(names) == 0 {
		return hint
	}
	return " (there are: " + strings.Join(names, ", ") + ")"
}
