package report

import (
	"strings"
	"testing"
)

func TestHeatFinding(t *testing.T) {
	burn := func(fromC int, seconds float64, wrong int) HeatBand {
		return HeatBand{Step: "stress.burn", FromC: fromC, Seconds: seconds, Wrong: wrong}
	}
	units := func(fromC int, seconds float64, wrong int) HeatBand {
		return HeatBand{Step: "stress.units", FromC: fromC, Seconds: seconds, Wrong: wrong}
	}
	for _, c := range []struct {
		name  string
		bands []HeatBand
		want  string
	}{
		{
			name:  "only when hot",
			bands: []HeatBand{burn(50, 60, 0), burn(60, 60, 0), burn(70, 60, 12)},
			want:  "follow heat: 12 in 1m at 70 C or more, and 0 in 2m below",
		},
		{"at any temperature", []HeatBand{burn(50, 60, 11), burn(70, 120, 25)}, "do not follow heat"},
		{"only when cold", []HeatBand{burn(50, 60, 40), burn(70, 120, 0)}, "do not follow heat"},
		{"one wrong result", []HeatBand{burn(50, 600, 0), burn(70, 1, 1)}, "too few"},
		{"hardly ever cool", []HeatBand{burn(50, 2, 0), burn(70, 600, 30)}, "too few"},
		{
			name:  "two bands are too narrow a range",
			bands: []HeatBand{burn(65, 300, 30), burn(70, 300, 30)},
			want:  "too even a temperature in each workload (65 to 75 C in all)",
		},
		{
			name:  "a cool workload that cannot show the defect",
			bands: []HeatBand{burn(70, 60, 30), {Step: "stress.memory", FromC: 50, Seconds: 600}},
			want:  "too even a temperature in each workload (70 to 75 C in all)",
		},
		{
			name:  "a cool workload that seldom shows the defect",
			bands: []HeatBand{units(35, 20, 6), burn(70, 8, 320)},
			want:  "too even a temperature in each workload (35 to 75 C in all)",
		},
		{
			name:  "a hot workload that seldom shows the defect",
			bands: []HeatBand{units(35, 8, 320), burn(70, 20, 6)},
			want:  "too even a temperature in each workload (35 to 75 C in all)",
		},
		{
			name:  "two workloads, each at a steady rate of its own",
			bands: []HeatBand{units(50, 100, 10), units(70, 10, 1), burn(50, 10, 100), burn(70, 100, 1000)},
			want:  "do not follow heat",
		},
		{
			name:  "two workloads, each worse when hot",
			bands: []HeatBand{units(50, 10, 100), units(70, 1, 100), burn(50, 10, 0), burn(70, 100, 9)},
			want:  "follow heat: 109 in 1m41s at 70 C or more, and 100 in 20s below",
		},
		{
			name:  "a steady workload does not hide one that warmed up",
			bands: []HeatBand{units(50, 60, 5000), burn(50, 60, 0), burn(70, 60, 30)},
			want:  "follow heat: 30 in 1m at 70 C or more, and 0 in 1m below",
		},
	} {
		follows, text := (&Series{Heat: c.bands}).heatFinding()
		// The wanted text also says what follows must be.
		wantUndecided := strings.Contains(c.want, "too")
		wantFollows := !strings.Contains(c.want, "not")
		undecided := follows == nil
		wrongAnswer := !undecided && *follows != wantFollows
		if !strings.Contains(text, c.want) || undecided != wantUndecided || wrongAnswer {
			t.Errorf("%s: got %v, %q; want %q", c.name, follows, text, c.want)
		}
	}
}
