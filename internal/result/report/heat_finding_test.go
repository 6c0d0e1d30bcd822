package report

import (
	"strings"
	"testing"
)

func TestHeatFinding(t *testing.T) {
	bandOf := func(step string) func(fromC int, seconds float64, wrong int) HeatBand {
		return func(fromC int, seconds float64, wrong int) HeatBand {
			return HeatBand{Step: step, FromC: fromC, Seconds: seconds, Wrong: wrong}
		}
	}
	burn := bandOf("stress.burn")
	units := bandOf("stress.units")
	programs := bandOf("stress.programs")
	pulse := bandOf("stress.pulse")
	const (
		yes        = "wrong results follow heat"
		no         = "wrong results are not much more frequent when hot"
		maybe      = "wrong results may follow heat"
		cannotTell = "to tell whether they follow heat"
	)
	for _, c := range []struct {
		name  string
		bands []HeatBand
		want  string
		words string // that the text must have too
	}{
		{
			name:  "only when hot",
			bands: []HeatBand{burn(50, 60, 0), burn(60, 60, 0), burn(70, 60, 12)},
			want:  yes,
			words: "stress.burn had 12 in 1m at 70 C or more, and 0 in 2m below",
		},
		{name: "at any temperature", bands: []HeatBand{burn(50, 60, 11), burn(70, 120, 25)}, want: no},
		{name: "a little more when hot", bands: []HeatBand{burn(50, 100, 1000), burn(70, 100, 1300)}, want: no},
		{name: "only when cold", bands: []HeatBand{burn(50, 60, 40), burn(70, 120, 0)}, want: no},
		{name: "one wrong result", bands: []HeatBand{burn(50, 600, 0), burn(70, 1, 1)}, want: maybe},
		{name: "hardly ever cool", bands: []HeatBand{burn(50, 2, 0), burn(70, 600, 30)}, want: cannotTell},
		{name: "hardly ever hot", bands: []HeatBand{burn(50, 600, 5), burn(70, 1, 0)}, want: cannotTell},
		{
			name:  "two bands are too narrow a range",
			bands: []HeatBand{burn(65, 300, 30), burn(70, 300, 30)},
			want:  cannotTell,
			words: "65 to 75 C",
		},
		{
			name:  "a moment in a third band does not widen that",
			bands: []HeatBand{burn(60, 0.1, 0), burn(65, 300, 30), burn(70, 300, 30)},
			want:  cannotTell,
		},
		{
			name:  "three bands are enough",
			bands: []HeatBand{burn(40, 1, 5), burn(45, 5, 9), burn(50, 3, 8)},
			want:  no,
		},
		{
			name:  "a few in a short hot spell leave doubt",
			bands: []HeatBand{burn(40, 600, 5), burn(55, 600, 5), burn(70, 10, 4)},
			want:  maybe,
			words: "stress.burn had 4 in 10s at 70 C or more",
		},
		{
			name:  "another workload's range does not widen that",
			bands: []HeatBand{burn(65, 300, 30), burn(70, 300, 30), units(40, 60, 1), units(70, 60, 0)},
			want:  cannotTell,
		},
		{
			name:  "a cool workload that cannot show the defect",
			bands: []HeatBand{burn(70, 60, 30), units(50, 600, 0)},
			want:  cannotTell,
			words: "70 to 75 C",
		},
		{
			name:  "a cool workload that seldom shows the defect",
			bands: []HeatBand{burn(70, 8, 320), units(35, 20, 6)},
			want:  cannotTell,
		},
		{
			name:  "a hot workload that seldom shows the defect",
			bands: []HeatBand{burn(70, 20, 6), units(35, 8, 320)},
			want:  cannotTell,
		},
		{
			name:  "two workloads, each at a steady rate of its own",
			bands: []HeatBand{burn(50, 10, 100), burn(70, 100, 1000), units(50, 100, 10), units(70, 10, 1)},
			want:  no,
			words: "stress.burn had 1000 in 1m40s at 70 C or more, and 100 in 10s below",
		},
		{
			name:  "a workload at a steady rate does not hide one that is worse when hot",
			bands: []HeatBand{burn(50, 60, 5000), burn(70, 60, 5000), units(50, 60, 0), units(70, 60, 30)},
			want:  yes,
			words: "stress.units had 30",
		},
		{
			// These counts are from an H200 with planted defects, which ignore the temperature.
			name:  "some random programs meet a defect more than others",
			bands: []HeatBand{programs(45, 5, 57), programs(50, 3, 265)},
			want:  cannotTell,
			words: "only in stress.programs",
		},
		{
			name:  "random programs do not widen the range",
			bands: []HeatBand{burn(70, 60, 30), programs(40, 60, 30)},
			want:  cannotTell,
			words: "at 70 to 75 C, stress.burn had",
		},
		{
			name:  "a pulse is cool while it rests",
			bands: []HeatBand{pulse(45, 60, 0), pulse(65, 60, 500)},
			want:  cannotTell,
			words: "only in stress.pulse",
		},
		{
			name:  "random programs do not cast doubt on a steady workload",
			bands: []HeatBand{burn(50, 60, 11), burn(70, 120, 25), programs(45, 5, 57), programs(50, 3, 265)},
			want:  no,
		},
	} {
		follows, text := (&Series{HeatByDetail: c.bands}).heatFinding()
		if !strings.Contains(text, c.want) || !strings.Contains(text, c.words) {
			t.Errorf("%s: got %q, want %q with %q", c.name, text, c.want, c.words)
		}
		isTrue := follows != nil && *follows
		isFalse := follows != nil && !*follows
		if isTrue != (c.want == yes) || isFalse != (c.want == no) {
			t.Errorf("%s: follows is true: %v, and false: %v; want %q", c.name, isTrue, isFalse, c.want)
		}
	}
}
