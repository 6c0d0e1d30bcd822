package report

import (
	"maps"
	"math"
	"slices"
	"time"

	"gpush/internal/result/event"
)

// These caps bound the size of a report. A check, record or step beyond them is folded:
// it gets no entry of its own, and is counted in an existing one.
const (
	// maxAlike bounds the entries that have the same name, part, peer, status and unit.
	maxAlike = 100
	// foldRepeatsFrom is the length of a list from which every repeat is folded, however few are alike.
	foldRepeatsFrom = 5_000
	// foldNewNamesFrom is the length of a list from which a new check or record is renamed to
	// otherNames, so that those of different names are folded together.
	foldNewNamesFrom = 10_000
	// foldNewFaultsFrom takes the place of foldNewNamesFrom for failures and errors. It is higher,
	// so that they keep their names in a list that milder checks have filled.
	foldNewFaultsFrom = 20_000

	// maxPhases bounds the phases. If there are more, the last entry stands for the rest.
	maxPhases = 1_000
	// maxDeclarations bounds the declarations. Further checks are shown as if they were not declared.
	maxDeclarations = 1_000

	// MaxParts bounds the parts besides the GPUs. Further ones count as one part.
	MaxParts = 1_000
)

// otherNames is the name of an entry that stands for whatever was beyond a cap.
const otherNames = "(others)"

// A Builder applies a run's events to its Report. It is not safe for concurrent use.
//
// Apart from how the run ended, all of its state can be worked out from that Report.
// That is what lets a journal replace its events with a snapshot.
type Builder struct {
	report Report
	end    event.End

	checks, records foldIndex
	// interim has the position in report.Checks of each finding that a later one may replace.
	interim map[event.Withdrawal]int
}

// NewBuilder starts the report of a run that begins at that time.
func NewBuilder(at time.Time, start event.Start) *Builder {
	head := Head{
		Format:      Format,
		Simulated:   start.Simulated,
		Replay:      start.Replay,
		ReplayBasis: start.ReplayBasis,
		Version:     start.Version,
		Seed:        start.Seed,
		Command:     start.Command,
		Stoppable:   start.Stoppable,
		Started:     at.UTC(),
		Ended:       at.UTC(),
		Host:        Host{Name: start.Host},
		Recipe:      Recipe{Name: start.Recipe, SHA256: start.SHA256, Params: event.Params{}},
		Problems:    []string{},
		GPUs:        []GPU{},
	}
	// The lists are empty rather than nil, so that JSON has [] for them and not null.
	return Resume(Report{Head: head, Checks: []Check{}, Records: []Record{}, Steps: []Step{}, Series: []Series{}})
}

// Resume goes on building the report of a run that has not ended.
func Resume(r Report) *Builder {
	r.fillLists()
	b := &Builder{report: r, end: event.End{Cause: Unfinished}, records: foldIndex{}}
	b.indexChecks()
	for i, record := range r.Records {
		b.records.note(recordKey(record.Record), i)
	}
	return b
}

// Report decides the verdicts from the events so far. The result shares the Builder's memory,
// so it changes with the next call of any method.
func (b *Builder) Report() *Report {
	b.report.drawVerdicts(b.end)
	return &b.report
}

// ReportAsIfEnded is like Report, but judges a run that is still going as if it had completed now.
func (b *Builder) ReportAsIfEnded(strict bool) *Report {
	b.report.drawVerdicts(event.End{Cause: event.Completed, Strict: strict})
	return &b.report
}

// AddProblem notes that some of the run's evidence could not be kept. Such a run cannot pass.
func (b *Builder) AddProblem(text string) { b.report.Problems = append(b.report.Problems, text) }

// Entries returns how many checks and records the report lists.
func (b *Builder) Entries() int { return len(b.report.Checks) + len(b.report.Records) }

// HasBegun reports whether the run has made a check, started a workload or kept a record.
func (b *Builder) HasBegun() bool { return !b.report.Idle() || len(b.report.Records) > 0 }

// LastSeen returns the time of the latest event.
func (b *Builder) LastSeen() time.Time { return b.report.Ended }

// Add applies one event.
func (b *Builder) Add(e event.Event) {
	r := &b.report
	now := e.Time.UTC() // drops the monotonic reading, which a journal would not have
	if now.After(r.Ended) {
		r.Ended = now
	}
	elapsed := max(now.Sub(r.Started), 0)
	atS := roundToMillisecond(elapsed.Seconds())

	switch {
	case e.Params != nil && *e.Params != nil:
		r.Recipe.Params = *e.Params
	case e.File != nil:
		b.addFile(*e.File)
	case e.Machine != nil:
		r.Host.Machine = *e.Machine
	case e.GPU != nil:
		b.gpu(e.GPU.Index).GPU = *e.GPU
	case e.Part != nil:
		b.describePart(*e.Part)
	case e.Declare != nil:
		b.addDeclaration(*e.Declare)
	case e.Check != nil:
		b.addCheck(*e.Check, atS)
	case e.Withdraw != nil:
		b.withdraw(*e.Withdraw)
	case e.Record != nil:
		b.addRecord(*e.Record)
	case e.Counters != nil:
		b.addCounters(*e.Counters)
	case e.Carried != nil:
		b.addCarried(*e.Carried)
	case e.Phase != nil:
		b.addPhase(e.Phase.Name, atS)
	case e.Step != nil:
		b.addStep(*e.Step, atS)
	case e.Program != nil:
		b.addProgram(*e.Program, atS)
	case e.Digest != nil:
		b.addDigest(*e.Digest)
	case e.End != nil:
		b.addEnd(*e.End)
	default:
		b.addReading(e, atS)
	}
}

func (b *Builder) addEnd(end event.End) {
	r := &b.report
	b.end = end
	for i := range r.Series {
		r.Series[i].trimHeat()
	}
	if end.Cause == event.Completed { // nothing was cut short, so every finding has its last figures
		for i := range r.Checks {
			r.Checks[i].Interim = false
		}
	}
	// A node has many stoppable runs, and the readings over time are most of a report.
	if r.Stoppable && len(r.Findings()) == 0 {
		r.Series = []Series{}
	}
}

func (b *Builder) addCarried(c event.Carried) {
	r := &b.report
	r.Carried = slices.DeleteFunc(r.Carried, func(earlier event.Carried) bool { return earlier.UUID == c.UUID })
	r.Carried = append(r.Carried, c)
}

// roundToMillisecond rounds a number of seconds to three decimals. The result is still in seconds.
func roundToMillisecond(seconds float64) float64 { return math.Round(1000*seconds) / 1000 }

// addReading applies the events that go into a GPU's Series.
func (b *Builder) addReading(e event.Event, atS float64) {
	switch {
	case e.Sample != nil:
		series := b.series(e.Sample.GPU)
		series.addSample(*e.Sample, atS)
		if step := b.runningStep(e.Sample.Step); step != nil {
			series.addLoad(step, *e.Sample)
		}
	case e.Wrong != nil:
		if step := b.runningStep(e.Wrong.Step); step != nil {
			b.series(e.Wrong.GPU).addWrong(step, *e.Wrong, atS)
		}
	case e.Progress != nil && e.Progress.Unit != "":
		if step := b.runningStep(e.Progress.Step); step != nil {
			b.series(e.Progress.GPU).add(step.Title(), e.Progress.Unit, atS, &e.Progress.Rate)
		}
	case e.Xid != nil:
		b.series(e.Xid.GPU).addXid(*e.Xid, atS)
	}
}

// gpu returns the GPU with that index, and adds an entry for it if the report has none yet.
func (b *Builder) gpu(index int) *GPU {
	r := &b.report
	i, found := r.findGPU(index)
	if !found {
		r.GPUs = slices.Insert(r.GPUs, i, GPU{GPU: event.GPU{Index: index}})
	}
	return &r.GPUs[i]
}

// listPart adds a part to the report, unless it is there already or is the node itself.
// It returns the id to use for the part, which is otherNames for a part beyond MaxParts.
func (b *Builder) listPart(id event.PartID) event.PartID {
	r := &b.report
	if index := id.GPU(); index != nil {
		b.gpu(*index)
		return id
	}
	if id == "" || r.Part(id) != nil {
		return id
	}
	if len(r.OtherParts()) >= MaxParts {
		id = otherNames
	}
	if r.Part(id) == nil {
		r.Parts = append(r.Parts, Part{Part: event.Part{ID: id, Kind: event.KindOther}})
	}
	return id
}

// describePart keeps what is known of a part. A GPU has an event of its own for that.
func (b *Builder) describePart(part event.Part) {
	if part.ID == "" || part.ID.GPU() != nil {
		return
	}
	listedAs := b.listPart(part.ID)
	if listedAs == part.ID { // a part beyond MaxParts has no entry of its own to describe
		b.report.Part(part.ID).Part = part
	}
}

func (b *Builder) addDeclaration(d event.Declaration) {
	r := &b.report
	i := slices.IndexFunc(r.Declarations, func(o event.Declaration) bool { return o.Name == d.Name })
	if i >= 0 {
		r.Declarations[i] = d
	} else if len(r.Declarations) < maxDeclarations {
		r.Declarations = append(r.Declarations, d)
	}
}

// addCounters keeps the first and the latest reading of each counter.
func (b *Builder) addCounters(c event.Counters) {
	r := &b.report
	part := b.listPart(c.Part)
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		value := c.Values[name]
		i := slices.IndexFunc(r.Counters, func(o Counter) bool { return o.Part == part && o.Name == name })
		if i < 0 {
			r.Counters = append(r.Counters, Counter{Part: part, Name: name, Before: value, After: value})
		} else {
			r.Counters[i].After = value
		}
	}
}

func (b *Builder) addPhase(name string, atS float64) {
	r := &b.report
	if len(r.Phases) < maxPhases {
		r.Phases = append(r.Phases, Phase{Name: name, FromS: atS})
	} else {
		r.Phases[maxPhases-1].Name = otherNames
	}
}

// series returns the Series of a GPU, and adds an empty one if there is none. The list is sorted by GPU index.
func (b *Builder) series(gpu int) *Series {
	r := &b.report
	i, found := slices.BinarySearchFunc(r.Series, gpu, func(s Series, gpu int) int { return s.GPU - gpu })
	if !found {
		empty := Series{GPU: gpu, StepS: 1, Lines: []Line{}, Throttle: []Span{}, Xids: []XidMark{}}
		r.Series = slices.Insert(r.Series, i, empty)
	}
	return &r.Series[i]
}
