package report

import (
	"strings"
	"testing"
	"time"

	"gpush/internal/report/browsertest"
	"gpush/internal/report/view"
)

func TestPagesInChromium(t *testing.T) {
	_, marked := markupReport(t)
	marked.Series = nil // a single reading has no width
	views := browsertest.Open(t,
		rendered(t, burnReport(t, 10*time.Minute, false), ".html"),
		rendered(t, burnReport(t, 10*time.Minute, true), ".html"),
		rendered(t, burnReport(t, week, false), ".html"),
		rendered(t, marked, ".html"))
	for i, verdict := range []string{"PASS", "FAIL", "PASS"} {
		if v := views[i]; !strings.HasPrefix(v.Text, verdict) || v.Traces != 4*8 {
			t.Errorf("page %d has %d lines and begins %.20q", i, v.Traces, v.Text)
		}
		wantText(t, views[i].Text, "Simulated run", "Rate of stress.burn", "Power", "Core temperature", "SM clock", "371")
	}
	wantText(t, views[1].Text, "all on SM 77", "serial 1650003", "return the card", "Xid 48", "371 fail")
	wantText(t, views[2].Text, "ran 7d", "6d")
	wantText(t, views[3].Text, view.Line(markup))
}

func TestOnlyHarmfulThrottlingIsShaded(t *testing.T) {
	for faulty, want := range map[bool]int{false: 0, true: 1} {
		if got := burnReport(t, 10*time.Minute, faulty).timeline().Charts[0]; len(got.Boxes) != want || len(got.Xids) != want {
			t.Errorf("faulty %v: shaded %+v, Xids %+v", faulty, got.Boxes, got.Xids)
		}
	}
}
