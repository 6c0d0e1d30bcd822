// Package scripts holds the shipped recipes, and in lib/ what they share.
package scripts

import (
	"embed"
	"io/fs"
)

//go:embed *.star lib/*.star
var files embed.FS

// FS returns the shipped files.
func FS() fs.FS { return files }
