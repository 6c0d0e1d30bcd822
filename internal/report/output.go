package report

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// An output is one --report file.
type output struct {
	name    string   // as given, with {host} and {time} filled in
	path    string   // resolved
	render  renderer // nil for a journal
	journal journal
	earlier string // where an earlier run's file waits until this run has done something
	claimed bool
	written bool // with the final verdict
	failed  bool
}

// planOutputs checks the --report paths other than "-", and touches nothing.
func planOutputs(paths []string, host string, now time.Time) ([]*output, error) {
	fill := strings.NewReplacer("{host}", strings.ReplaceAll(host, "/", "_"), "{time}", now.UTC().Format("20060102T150405Z"))
	var outputs []*output
	for i, path := range paths {
		if path == "-" {
			if slices.Contains(paths[:i], path) {
				return nil, errors.New("--report - is given twice")
			}
			continue
		}
		o := &output{name: fill.Replace(path), render: rendererFor(path)}
		if o.render == nil && extension(path) != ".jsonl" {
			return nil, fmt.Errorf("--report %q: unknown format: want .json, .jsonl, .html, .xml, .prom or -", path)
		}
		// Taken as it stands, a misspelt {host} would give a whole fleet one file.
		if word := regexp.MustCompile(`\{\w+\}`).FindString(filepath.Base(o.name)); word != "" {
			return nil, fmt.Errorf("--report %q: %s is not filled in: want {host} or {time}", path, word)
		}
		var err error
		if o.path, err = resolve(o.name); err != nil {
			return nil, unwritable(o.name, err)
		}
		if slices.ContainsFunc(outputs, func(p *output) bool { return p.path == o.path }) {
			return nil, fmt.Errorf("--report %s is given twice", o.name)
		}
		outputs = append(outputs, o)
	}
	return outputs, nil
}

// claim sets an earlier file aside and puts this run, as unfinished, in its
// place: however the run dies, an old pass is not taken for its result.
func (o *output) claim(r *Report, first entry) error {
	aside := o.path + ".earlier-" + rand.Text()[:6]
	old, err := os.Stat(o.path)
	if err == nil {
		if err = os.Rename(o.path, aside); err == nil {
			o.earlier = aside
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	o.claimed = true
	if o.render == nil {
		err = o.journal.restart(o.path, first)
	} else {
		err = o.write(r)
	}
	if err == nil && o.earlier != "" {
		_ = os.Chmod(o.path, old.Mode().Perm()) // some file systems have no modes
	}
	return err
}

// release undoes claim. Should that fail, the earlier file is still there under its other name.
func (o *output) release() {
	o.journal.close()
	if o.earlier != "" {
		_ = os.Rename(o.earlier, o.path)
	} else if o.claimed {
		_ = os.Remove(o.path)
	}
}

func (o *output) dropEarlier() {
	if o.earlier != "" {
		_ = os.Remove(o.earlier) // at worst it is left over
		o.earlier = ""
	}
}

func (o *output) write(r *Report) error {
	data, err := o.render(r)
	if err != nil {
		return err
	}
	return writeFile(o.path, data)
}
