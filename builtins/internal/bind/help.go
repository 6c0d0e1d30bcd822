package bind

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.starlark.net/starlark"
)

const helpWidth = 96

// Help implements help().
func Help(c *Call) (none starlark.NoneType, err error) {
	var topic starlark.Value
	if err := c.Unpack(&topic); err != nil {
		return none, err
	}
	var text string
	switch v := topic.(type) {
	case nil:
		text = c.Catalog.overview(c.recipeList())
	case *builtin:
		text = c.Catalog.declHelp(v.decl)
	case starlark.String:
		text, err = c.topicHelp(strings.TrimSpace(string(v)))
	case *starlark.Function:
		text = functionHelp(v)
	case *starlark.Builtin:
		text = v.Name() + " is part of Starlark itself, and works much as it does in Python.\n" +
			"See https://github.com/google/starlark-go/blob/master/doc/spec.md\n"
	default:
		if m := ModuleOf(v); m != nil {
			text = c.Catalog.moduleHelp(m)
		} else if text = "A " + v.Type() + ".\n"; len(namesOf(v)) > 0 {
			text = Wrap("A "+v.Type()+", with: "+strings.Join(namesOf(v), ", "), "")
		}
	}
	fmt.Fprint(c.Stdout, text)
	return none, err
}

func (e *Env) recipeList() string {
	if e.Recipes == nil {
		return ""
	}
	var list strings.Builder
	for _, r := range e.Recipes.List() {
		headline, _, _ := strings.Cut(r[1], "\n")
		list.WriteString(Entry(r[0], 9, strings.TrimSuffix(headline, ".")))
	}
	return "\nRecipes, as in run(\"sdc\", duration = \"1m\") or help(\"sdc\"):\n" + list.String()
}

// topicHelp answers a text: a symptom, a recipe's name, or else a builtin's or a word to search for.
func (c *Call) topicHelp(topic string) (string, error) {
	if text := symptomHelp(topic); text != "" {
		return text, nil
	}
	name := strings.ToLower(topic)
	if c.Recipes == nil || !slices.ContainsFunc(c.Recipes.List(), func(r [2]string) bool { return r[0] == name }) {
		return c.Catalog.search(topic)
	}
	page, err := c.Recipes.Page(c.Ctx, name)
	page += fmt.Sprintf("\nAt the prompt: run(%q, name = value, ...)\n", name)
	for _, m := range c.Catalog {
		if d := m.Member(name); d != nil {
			page += "\nThere is also a builtin of that name.\n" + c.Catalog.declHelp(d)
		}
	}
	return page, err
}

func namesOf(v starlark.Value) []string {
	if v, ok := v.(starlark.HasAttrs); ok {
		return v.AttrNames()
	}
	return nil
}

// Decls lists what the module declares, its own call first.
func (m *Module) Decls() []*Decl {
	var decls []*Decl
	if m.Call != nil {
		decls = append(decls, m.Call)
	}
	for i := range m.Members {
		decls = append(decls, &m.Members[i])
	}
	return decls
}

// Summary is the first sentence of a doc.
func Summary(doc string) string {
	first, _, _ := strings.Cut(strings.Join(strings.Fields(doc), " "), ". ")
	return strings.TrimSuffix(first, ".")
}

// Wrap breaks a text into lines that start with indent, and drops its backquotes.
func Wrap(text, indent string) string {
	var out strings.Builder
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(text, "`", ""), "\n") {
		line := ""
		for word := range strings.FieldsSeq(paragraph) {
			if line != "" && len(indent)+len(line)+len(word) >= helpWidth {
				out.WriteString(indent + line + "\n")
				line = ""
			}
			line = strings.TrimPrefix(line+" "+word, " ")
		}
		out.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
	return out.String()
}

// Entry writes a name with a text beside it.
func Entry(name string, width int, text string) string {
	indent := strings.Repeat(" ", width+4)
	if len(name) > width {
		return "  " + name + "\n" + Wrap(text, indent)
	}
	return fmt.Sprintf("  %-*s  %s", width, name, strings.TrimPrefix(Wrap(text, indent), indent))
}

func (c Catalog) overview(recipes string) string {
	var modules, types strings.Builder
	for _, m := range c {
		if m.Of != nil {
			types.WriteString(Entry(m.Name, 8, Summary(m.Doc)))
		} else if m.Name != "" {
			modules.WriteString(Entry(m.Name, 8, Summary(m.Doc)))
		}
	}
	return "gpush runs Starlark, a dialect of Python. To begin:\n" +
		"  gpu.devices()\n  top()\n  stress.burn(\"10s\")\n  run(\"health\")\n  findings()\n  save_report(\"node.html\")\n" +
		"\nFrom a symptom to the next command:\n  " + symptomList() + "\n" +
		recipes +
		"\nModules, as in help(gpu) or help(gpu.devices):\n" + modules.String() +
		"\nTypes, as in help(\"Device\"):\n" + types.String() +
		"\nTop level:\n" + Wrap(strings.Join(c.Module("").Names(), ", "), "  ") +
		"\nhelp(\"any word\") searches.\n"
}

func (c Catalog) moduleHelp(m *Module) string {
	text := m.Name + "\n" + Wrap(m.Doc, "  ") + "\n"
	if m.Call != nil {
		text += c.declHelp(m.Call) + "\n"
	}
	return text + listDecls(slices.DeleteFunc(m.Decls(), func(d *Decl) bool { return d == m.Call })) +
		fmt.Sprintf("\nhelp(%q) has the details and an example.\n", m.Members[0].FullName())
}

func listDecls(decls []*Decl) string {
	names, width := make([]string, len(decls)), 0
	for i, d := range decls {
		if names[i] = d.FullName(); d.Callable() {
			names[i] += "()"
		}
		width = max(width, len(names[i]))
	}
	var out strings.Builder
	for i, d := range decls {
		out.WriteString(Entry(names[i], width, Summary(d.Doc)))
	}
	return out.String()
}

func (c Catalog) declHelp(d *Decl) string {
	text := strings.TrimPrefix(Wrap(d.Usage(), "      "), "      ") + Wrap(d.Doc, "  ")
	if result := c.DescribeResult(d); result != "" {
		text += "\n" + Wrap(result, "  ")
	}
	return text + "\n  Example:\n    " + strings.ReplaceAll(d.Example, "\n", "\n    ") + "\n"
}

// DescribeResult names the fields of the records that d gives, if it does.
func (c Catalog) DescribeResult(d *Decl) string {
	if fields := c.fieldList(d.Result(), 3); fields != "" {
		return "Fields: " + fields + "."
	}
	return ""
}

func (c Catalog) fieldList(t reflect.Type, depth int) string {
	s := c.Shape(t)
	for s.Elem != nil {
		s = c.Shape(s.Elem)
	}
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		if names[i] = "`" + f.Name + "`"; depth > 1 {
			if inner := c.fieldList(f.Type, depth-1); inner != "" {
				names[i] += " (" + inner + ")"
			}
		}
	}
	return strings.Join(names, ", ")
}

// search finds a topic by its name, or else lists those that mention it.
func (c Catalog) search(topic string) (string, error) {
	topic = strings.TrimSuffix(topic, "()")
	var named, mentions []*Decl
	var names []string
	for _, m := range c {
		if m.Name != "" && (m.Name == topic || m.Of != nil && m.Name == strings.Title(topic) && c.Module(topic) == nil) { //nolint:staticcheck // the names are ASCII
			return c.moduleHelp(m), nil
		}
		for _, d := range m.Decls() {
			switch names = append(names, d.FullName()); {
			case d.FullName() == topic:
				return c.declHelp(d), nil
			case d.Name() == topic:
				named = append(named, d)
			case strings.Contains(strings.ToLower(d.Usage()+d.Doc+c.DescribeResult(d)), strings.ToLower(topic)):
				mentions = append(mentions, d)
			}
		}
	}
	switch {
	case len(named) == 1:
		return c.declHelp(named[0]), nil
	case named == nil && mentions == nil:
		return "", fmt.Errorf("nothing mentions %.80q%s", topic, Suggest(topic, names))
	}
	return listDecls(append(named, mentions...)), nil
}

func functionHelp(fn *starlark.Function) string {
	n := fn.NumParams()
	params := make([]string, n)
	for i := range n {
		params[i], _ = fn.Param(i)
		if v := fn.ParamDefault(i); v != nil {
			params[i] += "=" + v.String()
		}
	}
	if fn.HasKwargs() {
		n--
		params[n] = "**" + params[n]
	}
	if star := n - fn.NumKwonlyParams(); fn.HasVarargs() { // which is stored after the keyword-only ones
		rest := "*" + params[n-1]
		params = slices.Insert(slices.Delete(params, n-1, n), star-1, rest)
	} else if star < n {
		params = slices.Insert(params, star, "*")
	}
	return fmt.Sprintf("%s(%s)\n%s  Defined at %s.\n", fn.Name(), strings.Join(params, ", "),
		strings.TrimLeft(Wrap(strings.TrimSpace(fn.Doc()), "  "), "\n"), fn.Position())
}
