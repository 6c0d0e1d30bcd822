package run

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gpush/internal/report"
	"gpush/internal/sim"
)

func TestMain(m *testing.M) {
	// Seeded and quick, unless the command line says otherwise.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// An effect is what a fault must do to its GPU's verdict.
type effect int

const (
	harmless effect = iota
	untestable
	faulty
	// faultyLink shows only in copies to another GPU, which may be out of action itself.
	faultyLink
)

type drawnFault struct {
	spec   string
	effect effect
	// lateness is the latest share of the run at which it may start and must
	// still be found; the last eighth may be only for the links. It is 0 for a
	// fault in a part that has its one turn early.
	lateness float64
}

func drawFault(t *rapid.T, count, gpu int) drawnFault {
	number := func(low, high int) int { return rapid.IntRange(low, high).Draw(t, "number") }
	choices := []func() drawnFault{
		func() drawnFault { return drawnFault{fmt.Sprintf("sm-wrong:sm=%d", number(0, 47)), faulty, 0.8} },
		func() drawnFault {
			return drawnFault{fmt.Sprintf("stuck-bit:offset=%d,bit=%d", 8*number(1<<27, 1<<31), number(0, 63)), faulty, 0.7}
		},
		func() drawnFault {
			return drawnFault{fmt.Sprintf("host-corrupt:skip=%d,times=1", number(0, 300)), faulty, 0}
		},
		func() drawnFault { return drawnFault{fmt.Sprintf("slow:factor=0.%02d", number(10, 50)), faulty, 0} },
		func() drawnFault { return drawnFault{fmt.Sprintf("xid:code=%d", number(1, 150)), faulty, 0.8} },
		func() drawnFault { return drawnFault{fmt.Sprintf("pcie-width:width=%d", 1<<number(0, 3)), faulty, 0} },
		func() drawnFault { return drawnFault{fmt.Sprintf("pcie-gen:gen=%d", number(1, 3)), faulty, 0} },
		func() drawnFault { return drawnFault{fmt.Sprintf("nvlink-down:link=%d", number(0, 17)), faulty, 0.8} },
		func() drawnFault {
			return drawnFault{fmt.Sprintf("peer-corrupt:peer=%d", (gpu+number(1, max(count-1, 1)))%count), faultyLink, 0}
		},
	}
	for _, f := range []drawnFault{
		{"sm-data:", faulty, 0.7}, {"sms-alike:", faulty, 0.8}, {"sms-split:", faulty, 0.8},
		{"nan:", faulty, 0.8}, {"no-work:", faulty, 0.8}, {"hang:", faulty, 0.8}, {"lost:", faulty, 0.8}, {"alias:", faulty, 0},
		{"thermal:", faulty, 0.8}, {"power-brake:", faulty, 0.8}, {"ecc-storm:", faulty, 0.8}, {"ecc-uncorrectable:", faulty, 0.8},
		{"sram-threshold:", faulty, 0.8}, {"remap-pending:", faulty, 0.8}, {"remap-failed:", faulty, 0.8}, {"needs-reset:", faulty, 0.8},
		{"old-xid:code=79", faulty, 0}, {"pcie-replays:", faulty, 0.8}, {"host-corrupt:", faulty, 0.8}, {"nvlink-errors:", faultyLink, 0},
		{"nvlink-down:link=all", faulty, 0.8}, {"cuda-error:code=700", faulty, 0.8},
		{"busy:", untestable, 0.8}, {"mig:", untestable, 0}, {"nvml-error:", untestable, 0.8}, {"cuda-error:code=999", untestable, 0.8},
		{"old-xid:code=13", harmless, 0}, {"old-xid:code=63", harmless, 0}, {"ecc-few:", harmless, 0.8}, {"bad-sensor:", harmless, 0.8},
		{"counter-reset:", harmless, 0.8}, {"thermal:for=100ms", harmless, 0.8}, {"power-limit:factor=0.6", harmless, 0},
		{"exclusive:", harmless, 0}, {"host-contention:for=1500ms", harmless, 0.1},
	} {
		choices = append(choices, func() drawnFault { return f })
	}
	// Drawn through a hash, since rapid favours the first few of a list.
	return choices[int(uint32(rapid.Uint64().Draw(t, "kind")*0x9E3779B97F4A7C15>>32))%len(choices)]()
}

// No faulty GPU passes, no healthy one fails, and every run ends.
func TestRandomNodes(t *testing.T) {
	if testing.Short() {
		_ = flag.Set("rapid.checks", "4")
	}
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.SampledFrom([]int{2, 3, 1, 4, 2, 5, 8}).Draw(t, "GPUs")
		profile := fmt.Sprintf("%sx%d", rapid.SampledFrom(sim.Profiles()).Draw(t, "model"), count)
		if profile[:4] == "gb10" { // whose memory is the host's, so there is one to a node
			profile, count = "gb10x1", 1
		}
		duration := rapid.SampledFrom([]time.Duration{20, 30, 45, 120, 600, 3600, 86400}).Draw(t, "seconds") * time.Second

		var faults []string
		effects := make([][]effect, count)
		for range rapid.IntRange(0, 4).Draw(t, "faults") {
			gpu := rapid.IntRange(0, count-1).Draw(t, "gpu")
			f := drawFault(t, count, gpu)
			at := time.Duration(float64(duration) * f.lateness * float64(rapid.IntRange(0, 20).Draw(t, "when")) / 20)
			spec := fmt.Sprintf("%s,gpu=%d,at=%dms", f.spec, gpu, at.Milliseconds())
			if strings.HasPrefix(spec, "peer-corrupt") && strings.Contains(fmt.Sprint(faults), "peer-corrupt") {
				continue // two bad senders look like one bad receiver
			}
			if _, err := sim.New(profile, []string{spec}, os.LookupEnv); err == nil { // else the node lacks that part
				faults, effects[gpu] = append(faults, spec), append(effects[gpu], f.effect)
			}
		}

		r := simulate(t, profile, faults, "burnin", "duration="+duration.String())
		if took := r.Ended.Sub(r.Started); len(r.GPUs) != count || took > duration+duration/20+3*time.Minute {
			t.Fatalf("%s %v: %d GPUs after %v of %v", profile, faults, len(r.GPUs), took, duration)
		}
		for i, g := range r.GPUs {
			allowed := []report.Verdict{report.Pass}
			bad, blocked, link := slices.Contains(effects[i], faulty), slices.Contains(effects[i], untestable), slices.Contains(effects[i], faultyLink)
			if link && !bad && slices.ContainsFunc(r.GPUs, func(o report.GPU) bool { return o.Index != i && o.Verdict != report.Pass }) {
				continue
			}
			switch bad = bad || link; {
			case bad && blocked:
				allowed = []report.Verdict{report.Fail, report.Error}
			case bad:
				allowed = []report.Verdict{report.Fail}
			case blocked:
				allowed = []report.Verdict{report.Error}
			}
			if !slices.Contains(allowed, g.Verdict) || g.Verdict == report.Pass && !g.LoadVerified {
				t.Fatalf("%s %v for %v: GPU %d is %s, want %v\n%s", profile, faults, duration, i, g.Verdict, allowed, r.Summary())
			}
		}
	})
}
