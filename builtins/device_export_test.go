package builtins

// Trace has every builtin that is called, and every attribute that is read, noted in seen.
func (e *Env) Trace(seen map[string]bool) {
	for _, m := range e.Catalog {
		for i := range m.Members {
			d := &m.Members[i]
			call := d.Impl.call
			d.Impl.call = func(c *Call) (any, error) {
				seen[d.FullName()] = true
				return call(c)
			}
		}
	}
}
