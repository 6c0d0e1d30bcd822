// Package general declares the builtins that touch no hardware: text, tables,
// numbers, files, JSON and time.
package general

import "gpush/builtins/internal/bind"

// TopLevel returns the modules whose names need no prefix.
func TopLevel() []bind.Module {
	return []bind.Module{formatModule(), tableModule(), plotModule(), numbersModule(), coreModule(), runModule()}
}

// Modules returns the named modules.
func Modules() []bind.Module { return []bind.Module{jsonModule(), mathModule(), timeModule()} }
