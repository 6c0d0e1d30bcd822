package report

import (
	"fmt"
	"slices"
	"testing"

	"gpush/internal/result/event"
)

func oneSecondAt(tempC float64) event.Sample { return event.Sample{TempC: &tempC, SpanS: 1} }

// A defect of one precision's unit cannot show in the burn of another, however cool that one runs.
func TestBurnsOfDifferentPrecisionsHaveBandsOfTheirOwn(t *testing.T) {
	fp64 := &Step{Name: "stress.burn", Detail: "fp64"}
	bf16 := &Step{Name: "stress.burn", Detail: "bf16"}
	var s Series
	s.addLoad(fp64, oneSecondAt(50))
	s.addLoad(bf16, oneSecondAt(72))
	s.addWrong(bf16, event.Wrong{TempC: new(72.0)}, 2)
	s.trimHeat()

	want := []HeatBand{{Step: "stress.burn", Detail: "bf16", FromC: 70, Seconds: 1, Wrong: 1}}
	if got := s.bandsThatErred(); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}

	wantByName := []HeatBand{
		{Step: "stress.burn", FromC: 50, Seconds: 1},
		{Step: "stress.burn", FromC: 70, Seconds: 1, Wrong: 1},
	}
	if !slices.Equal(s.Heat, wantByName) {
		t.Errorf("heat is %+v, want %+v", s.Heat, wantByName)
	}
}

func TestManyDetailsMakeFewBandsAndLoseNoTime(t *testing.T) {
	const details = 3 * maxDetailedBands
	var s Series
	for i := range details {
		s.addLoad(&Step{Name: "stress.pulse", Detail: fmt.Sprint(i)}, oneSecondAt(60))
	}
	total := sumOfBands(s.HeatByDetail...)
	if len(s.HeatByDetail) != maxDetailedBands+1 || total.Seconds != details {
		t.Errorf("got %d bands, with %v s", len(s.HeatByDetail), total.Seconds)
	}
}

func TestAnOlderReportIsJudgedByItsPlainBands(t *testing.T) {
	s := Series{Heat: []HeatBand{
		{Step: "stress.burn", FromC: 50, Seconds: 60},
		{Step: "stress.burn", FromC: 70, Seconds: 60, Wrong: 30},
	}}
	if follows, text := s.heatFinding(); follows == nil || !*follows {
		t.Errorf("got %q", text)
	}
}
