package builtins

import (
	"slices"
	"testing"
)

func TestDeclarationsAreComplete(t *testing.T) {
	for _, m := range NewCatalog() {
		decls := slices.Clone(m.Members)
		if m.Call != nil {
			decls = append(decls, *m.Call)
		}
		if m.Doc == "" {
			t.Errorf("module %q has no doc", m.Name)
		}
		seen := map[string]bool{}
		for _, d := range decls {
			if d.Doc == "" || d.Example == "" || d.Impl.call == nil {
				t.Errorf("%s lacks its doc, example or implementation", d.FullName())
			}
			if seen[d.FullName()] {
				t.Errorf("%s is declared twice", d.FullName())
			}
			seen[d.FullName()] = true
			if d.Callable() {
				d.Signature() // panics if malformed
			}
		}
	}
}
