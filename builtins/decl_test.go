package builtins

import "testing"

func TestDeclarationsAreComplete(t *testing.T) {
	for _, m := range NewCatalog() {
		if m.Doc == "" {
			t.Errorf("module %q has no doc", m.Name)
		}
		seen := map[string]bool{}
		for _, d := range m.Decls() {
			if d.Doc == "" || d.Example == "" || d.Result() == nil {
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
