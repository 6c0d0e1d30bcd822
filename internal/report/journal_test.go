package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpush/internal/event"
)

func rendered(t testing.TB, r *Report, ext string) string {
	t.Helper()
	data, err := rendererFor(ext)(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAJournalGivesTheSameReport(t *testing.T) {
	for _, compact := range []bool{false, true} {
		t.Chdir(t.TempDir())
		r := start(t, Options{Paths: []string{"r.jsonl", "r.json"}})
		for range maxAlike - 1 {
			r.check("again", 0, event.Pass)
		}
		if compact {
			r.outputs[0].journal.room = 200_000 // runs out in mid-burn
		}
		r.burn(20*time.Minute, 5*time.Second, true)
		for range 3 {
			r.check("again", 0, event.Pass)
		}
		r.complete()
		if rendered(t, mustOpen(t, "r.jsonl"), ".json") != contents(t, "r.json") || rendered(t, mustOpen(t, "r.json"), ".json") != contents(t, "r.json") {
			t.Errorf("compacted %v: the reports differ", compact)
		}
		if strings.Contains(contents(t, "r.jsonl"), `"snapshot"`) != compact {
			t.Errorf("want compacted %v", compact)
		}
	}
}

func passingJournal(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "r.jsonl")
	r := start(t, Options{Paths: []string{path}})
	r.emit(event.Event{Step: &event.Step{Name: "stress.burn", GPUs: []int{0}}})
	r.emit(event.Event{Sample: &event.Sample{PowerW: new(700.0), Throttle: []string{"hw_thermal"}}})
	r.emit(event.Event{Step: &event.Step{Name: "stress.burn", Done: true, Verified: []int{0}}})
	r.check("c", 0, event.Pass)
	r.complete()
	return contents(t, path)
}

func TestAJournalCutAnywhereIsUnfinished(t *testing.T) {
	whole := passingJournal(t)
	for cut := strings.Index(whole, "\n"); cut < len(whole)-1; cut++ {
		for _, tail := range []string{"", "\x00\x00\x00\x00"} {
			r, err := replay([]byte(whole[:cut] + tail))
			if err != nil || r.Cause != Unfinished || r.ExitCode != 3 || len(r.Problems) > 0 || r.GPU(0) != nil && r.GPU(0).Verdict != Error {
				t.Fatalf("cut at %d: %+v, %v", cut, r, err)
			}
		}
	}
}

func TestOpen(t *testing.T) {
	journal := passingJournal(t)
	report := rendered(t, burnReport(t, time.Minute, false), ".json")
	windows := func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }
	for i, tt := range []struct{ ext, text, want string }{
		{".json", windows(report), "PASS"},
		{".JSONL", windows(journal), "PASS"},
		{".jsonl", strings.Replace(journal, `"sample"`, "\x00\x00", 1), "ERROR: the journal is damaged at line 3"},
		{".jsonl", strings.Replace(journal, `"sample"`, `"sbmple"`, 1), "ERROR: the journal is damaged at line 3"},
		{".jsonl", strings.Replace(journal, `"pass"`, `"fbil"`, 1), "ERROR: the journal is damaged at line 5"},
		{".jsonl", journal + journal, "line 7 starts a second run"},
		{".jsonl", `{"format": 2, "time": 7}`, "format 2 is newer"},
		{".jsonl", `{"format": 1}`, "not a gpush journal"},
		{".json", `{"gpus": 7, "format": 2}`, "format 2 is newer"},
		{".json", `{"name": "left-pad"}`, "not a gpush report"},
		{".json", `[1]`, "not a gpush report"},
		{".json", `{"format": 1}`, "not a gpush report"},
		{".json", report[:500], "damaged"},
		{".json", strings.Replace(report, `"status":"pass"`, `"status":"fail"`, 1), `status "fail" under the verdict "pass"`},
		{".json", " \n", "empty"},
		{".html", "<p>", "only a .json report or a .jsonl journal"},
	} {
		path := filepath.Join(t.TempDir(), fmt.Sprint(i, tt.ext))
		if err := os.WriteFile(path, []byte(tt.text), 0o644); err != nil {
			t.Fatal(err)
		}
		if r, err := Open(path); err != nil {
			wantText(t, err.Error(), path, tt.want)
		} else {
			wantText(t, r.Reason, tt.want)
		}
		if err := os.Truncate(path, maxFileBytes+1); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path); tt.ext != ".html" {
			wantText(t, fmt.Sprint(err), "limit of 64 MiB")
		}
	}
}

func TestCutSeries(t *testing.T) {
	whole := strings.TrimSpace(rendered(t, burnReport(t, time.Minute, true), ".json"))
	var r Report
	if err := decode(cutSeries([]byte(whole)), &r, &r.Format); err != nil || r.Series != nil || len(r.Steps) != 1 {
		t.Errorf("%d series, %d steps, %v", len(r.Series), len(r.Steps), err)
	}
	for _, text := range []string{whole[:len(whole)-100], strings.TrimSuffix(whole, "\n}") + ",\n  \"checks\": [\n  ]\n}"} {
		if string(cutSeries([]byte(text))) != text {
			t.Errorf("cut a text that ends in %q", text[len(text)-30:])
		}
	}
}

// The fixtures are a simulated burn-in with faults on GPU 1. Every later gpush
// must open them as they are: never write them anew.
func TestFormat1StillOpens(t *testing.T) {
	for _, path := range []string{"testdata/format1.json", "testdata/format1.jsonl"} {
		r := mustOpen(t, path)
		if r.Verdict != Fail || r.GPU(0).Verdict != Pass || r.GPU(1).Verdict != Fail || !r.GPU(0).LoadVerified || len(r.Problems) > 0 {
			t.Errorf("%s: %+v", path, r.Head)
		}
		wantText(t, r.Summary(), "burnin on node7", "SM 77", "serial "+r.GPU(1).Serial, "TFLOP/s")
		wantText(t, rendered(t, r, ".html"), "Rate of stress.burn", "_thermal from", "GPU 1: Xid 48 after", "Peer copies")
	}
}

func FuzzJournal(f *testing.F) {
	journal := passingJournal(f)
	f.Add([]byte(journal))
	f.Add([]byte(strings.Replace(journal, "700", "1.79e308", 1)))
	f.Add([]byte(strings.Replace(journal, "2026", "0001", 1)))
	_, events, _ := strings.Cut(journal, "\n")
	f.Add([]byte(`{"format":1,"snapshot":{"verdict":"error","series":[{"step_s":1,"lines":[{"name":"power","unit":"W","points":[[2,1],null]}]}]}}` + "\n" + events))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := replay(data)
		if err != nil {
			return
		}
		if r.ExitCode == 0 && (r.Cause != event.Completed || r.Tally()[event.Fail]+r.Tally()[event.Error] > 0) {
			t.Errorf("exit 0 for %+v", r)
		}
		for _, ext := range []string{".json", ".html", ".xml", ".prom"} {
			_, _ = rendererFor(ext)(r) // a year past 9999 is an error; nothing is a panic
		}
		r.Summary()
	})
}
