package report

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpush/internal/event"
)

// A run feeds a Recorder on a clock of its own.
type run struct {
	*Recorder
	now            time.Time
	stdout, stderr bytes.Buffer
}

func start(t testing.TB, o Options) *run {
	t.Helper()
	r := &run{now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	if o.Stdout == nil {
		o.Stdout = &r.stdout
	}
	if o.Stderr == nil {
		o.Stderr = &r.stderr
	}
	o.Time, o.Start.Host, o.Start.Recipe = r.now, "node7", "burnin"
	var err error
	if r.Recorder, err = NewRecorder(o); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *run) emit(e event.Event) {
	e.Time = r.now
	r.Emit(e)
}

func (r *run) check(name string, gpu int, status event.Status) {
	r.emit(event.Event{Check: &event.Check{Name: name, GPU: &gpu, Status: status}})
}

func (r *run) complete() *Report {
	report, _ := r.Close(r.now, event.End{Cause: event.Completed})
	return report
}

func mustOpen(t testing.TB, path string) *Report {
	t.Helper()
	r, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func contents(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestVerdicts(t *testing.T) {
	done := event.Completed
	for _, tt := range []struct {
		checks       string
		end          event.End
		verdict, gpu Verdict
		exit         int
	}{
		{"", event.End{Cause: done}, None, None, 0},
		{"skip", event.End{Cause: done}, None, None, 0},
		{"pass warn skip", event.End{Cause: done}, Pass, Pass, 0},
		{"pass error fail", event.End{Cause: done}, Fail, Fail, 1},
		{"pass error", event.End{Cause: done}, Error, Error, 3},
		{"pass", event.End{Cause: done, Strict: true}, Pass, Pass, 0},
		{"pass warn", event.End{Cause: done, Strict: true}, Error, Error, 3},
		{"skip", event.End{Cause: done, Strict: true}, Error, None, 3},
		{"fail", event.End{Cause: done, Exit: 7}, Fail, Fail, 1},
		{"pass", event.End{Cause: done, Exit: 1}, Fail, Pass, 1},
		{"pass", event.End{Cause: done, Exit: 7}, Error, Pass, 7},
		{"pass", event.End{Cause: done, Exit: 256}, Error, Pass, 2},
		{"pass error", event.End{Cause: event.ScriptError}, Error, Error, 2},
		{"pass", event.End{Cause: event.ScriptError}, Error, Error, 2},
		{"fail", event.End{Cause: event.ScriptError}, Fail, Fail, 1},
		{"pass", event.End{Cause: event.Untestable}, Error, Error, 3},
		{"pass", event.End{Cause: event.Signalled, Signal: 2}, Interrupted, Error, 130},
		{"fail", event.End{Cause: event.Signalled, Signal: 15}, Interrupted, Fail, 143},
		{"pass", event.End{}, Error, Error, 3},
	} {
		r := start(t, Options{})
		r.emit(event.Event{GPU: &event.GPU{Index: 3}})
		for status := range strings.FieldsSeq(tt.checks) {
			r.check("c", 3, event.Status(status))
		}
		got, exit := r.Close(r.now, tt.end)
		if got.Verdict != tt.verdict || exit != tt.exit || got.GPU(3).Verdict != tt.gpu {
			t.Errorf("%q, %+v: got %s, GPU %s, exit %d; want %s, %s, %d", tt.checks, tt.end, got.Verdict, got.GPU(3).Verdict, exit, tt.verdict, tt.gpu, tt.exit)
		}
	}
}

func TestEarlierReports(t *testing.T) {
	for _, name := range []string{"r.json", "r.jsonl"} {
		dir := t.TempDir()
		path := filepath.Join(dir, name)
		o := Options{Paths: []string{path}}
		r := start(t, o)
		r.check("c", 0, event.Pass)
		r.complete()
		passed := contents(t, path)

		r = start(t, o)
		if got := mustOpen(t, path); got.Cause != Unfinished || got.Verdict != Error {
			t.Errorf("%s of a run in progress: %s", name, got.Reason)
		}
		r.Close(r.now, event.End{Cause: event.ScriptError, Message: "unknown parameter"})
		if _, err := NewRecorder(Options{Paths: []string{path, filepath.Join(dir, strings.Repeat("x", 300)+".json")}}); err == nil {
			t.Error("an impossible name was accepted")
		}
		if contents(t, path) != passed {
			t.Errorf("a refused run changed %s", name)
		}

		r = start(t, o)
		r.Close(r.now, event.End{Cause: event.Untestable, Message: "no driver"})
		wantText(t, mustOpen(t, path).Reason, "ERROR: no driver")
		if files, _ := os.ReadDir(dir); len(files) != 1 {
			t.Errorf("left over: %v", files)
		}
	}
}
