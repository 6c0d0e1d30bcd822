package sim

import (
	"strings"
	"testing"
	"time"
)

func TestFaultsAsPeopleTypeThem(t *testing.T) {
	f, err := parseFault(" Stuck_Bit: GPU = 2, offset=2 gib, bit=63, at=10M,", models()[0], 8)
	if err != nil || f.kind != stuckBit || f.gpu != 2 || f.offset != 2<<30 || f.bit != 63 || f.at != 10*time.Minute {
		t.Errorf("got %+v, %v", f, err)
	}
	for spec, want := range map[string]string{
		"nan:gpu=8":             "want 0 to 7",
		"nan:sm=1":              "one of the keys gpu, at",
		"nan:3":                 "want key=value",
		"init:gpu=1":            "one of the keys code, at",
		"slow:factor=nan":       "want 0.01 to 1",
		"stuck-bit:offset=1TiB": "want less than",
		"peer-corrupt:peer=0":   "another GPU",
	} {
		if _, err := parseFault(spec, models()[0], 8); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func FuzzFault(f *testing.F) {
	for _, kind := range FaultKinds() {
		f.Add("h100x8", kind+":at=1m")
	}
	f.Add("geforce", "stuck-bit:gpu=all,offset=0x100,bit=9")
	f.Fuzz(func(t *testing.T, profile, spec string) {
		m, count, err := parseProfile(profile)
		if err != nil {
			return
		}
		got, err := parseFault(spec, m, count)
		if err == nil && (got.gpu < every || got.gpu >= count || got.at < 0 || got.factor <= 0 || got.sm >= m.sms || got.offset >= m.memoryBytes) {
			t.Errorf("accepted as %+v", got)
		}
	})
}
