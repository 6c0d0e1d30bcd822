// Package event says what happened during a run, as plain types. The terminal
// and every report format are views of one stream of these.
//
// Start at Event, which lists the kinds of fact, and at Check, which is the one that decides a verdict.
package event

import (
	"encoding/json"
	"time"
)

// An Event is one fact. Exactly one of its pointers is set.
type Event struct {
	Time     time.Time    `json:"time"`
	Start    *Start       `json:"start,omitempty"`
	Params   *Params      `json:"params,omitempty"`
	File     *File        `json:"file,omitempty"`
	Machine  *Machine     `json:"machine,omitempty"`
	GPU      *GPU         `json:"gpu,omitempty"`
	Part     *Part        `json:"part,omitempty"`
	Check    *Check       `json:"check,omitempty"`
	Declare  *Declaration `json:"declare,omitempty"`
	Withdraw *Withdrawal  `json:"withdraw,omitempty"`
	Record   *Record      `json:"record,omitempty"`
	Counters *Counters    `json:"counters,omitempty"`
	Carried  *Carried     `json:"carried,omitempty"`
	Phase    *Phase       `json:"phase,omitempty"`
	Step     *Step        `json:"step,omitempty"`
	Program  *Program     `json:"program,omitempty"`
	Digest   *Digest      `json:"digest,omitempty"`
	Sample   *Sample      `json:"sample,omitempty"`
	Progress *Progress    `json:"progress,omitempty"`
	Wrong    *Wrong       `json:"wrong,omitempty"`
	Xid      *Xid         `json:"xid,omitempty"`
	End      *End         `json:"end,omitempty"`
}

// Size returns the bytes that the event takes as JSON.
func (e Event) Size() int {
	data, _ := json.Marshal(e) // an event that cannot be encoded has the size 0
	return len(data)
}

// A Sink receives events. Emit is safe for concurrent use.
type Sink interface {
	Emit(Event)
}

// Discard is a Sink that keeps nothing.
var Discard Sink = discard{}

type discard struct{}

func (discard) Emit(Event) {}

// Start opens a run.
type Start struct {
	Version   string  `json:"version"`
	Simulated bool    `json:"simulated"`
	Replay    string  `json:"replay,omitempty"` // the file that a simulated run's readings came from
	Host      string  `json:"host"`
	Recipe    string  `json:"recipe"`         // the name of the script that runs
	SHA256    string  `json:"sha256"`         // of that script
	Seed      *uint64 `json:"seed,omitempty"` // nil in a run from before there were seeds
	// ReplayBasis is set if the replayed file shows less than a whole node. It says what: a kernel log, for example.
	ReplayBasis string `json:"replay_basis,omitempty"`
	// Command is a command line that repeats the run, with its seed. It is empty if there is none, as at the prompt.
	Command string `json:"command,omitempty"`
	// Stoppable says that a signal is the run's normal end, as it is a patrol's.
	Stoppable bool `json:"stoppable,omitempty"`
}

// Machine is the node's identity, as a vendor asks for it. An absent text is empty.
type Machine struct {
	Vendor  string `json:"vendor,omitempty"`
	Product string `json:"product,omitempty"`
	Serial  string `json:"serial,omitempty"` // only root may read it
	BIOS    string `json:"bios,omitempty"`
	OS      string `json:"os,omitempty"`
	Kernel  string `json:"kernel,omitempty"`
}

// GPU announces one of the run's GPUs. An absent text is empty.
type GPU struct {
	Index       int      `json:"index"` // nvidia-smi's
	Name        string   `json:"name"`
	UUID        string   `json:"uuid"`
	PCI         string   `json:"pci"`
	Serial      string   `json:"serial"`
	PartNumber  string   `json:"part_number"`
	DeviceID    string   `json:"device_id,omitempty"` // on the PCI bus: "2330"
	VBIOS       string   `json:"vbios"`
	Driver      string   `json:"driver"`
	ModuleID    *int     `json:"module_id"`
	PowerLimitW *float64 `json:"power_limit_w"`
}

// A Record is a figure that is kept but not judged.
type Record struct {
	Name  string `json:"name"`
	Part  PartID `json:"part"`
	GPU   *int   `json:"gpu"`
	Peer  *int   `json:"peer,omitempty"`
	Value Value  `json:"value"`
	Unit  string `json:"unit"`
}

// Counters are a part's error counters by name, as the driver or the kernel keeps
// them. They are emitted when they are first read, and whenever one has changed.
type Counters struct {
	Part   PartID            `json:"part"`
	Values map[string]uint64 `json:"values"`
}

// Carried is the verified load that a card has had from the node's earlier stoppable runs.
// A run carries it forward, so that the reports of those runs can be deleted.
type Carried struct {
	UUID      string             `json:"uuid"`
	VerifiedS float64            `json:"verified_s"`
	LoadS     map[string]float64 `json:"load_s"` // by the title of the load: "stress.burn (fp16)"
}

// A Phase names the stretch of the run that starts here.
type Phase struct {
	Name string `json:"name"`
	// Of, unless 0, says that this is phase 1 of that many. The next phases are numbered on from it.
	Of int `json:"of,omitempty"`
	// LeftS, unless 0, is the time that the run plans to take from here.
	LeftS float64 `json:"left_s,omitempty"`
}

// A Step is one workload call. It is emitted when it starts and again, with
// the same ID and Done set, when it ends. Steps of background jobs overlap.
type Step struct {
	ID       int      `json:"id"`
	Name     string   `json:"name"`             // "stress.burn"
	Detail   string   `json:"detail,omitempty"` // what distinguishes it from other calls: "fp16"
	GPUs     []int    `json:"gpus"`
	Parts    []PartID `json:"parts,omitempty"`     // those that are not GPUs
	PlannedS float64  `json:"planned_s,omitempty"` // 0 if it runs until its work is done
	Done     bool     `json:"done,omitempty"`
	Verified []int    `json:"verified,omitempty"` // GPUs on which load ran and was found right
}

// A Program is one call of exec or stress.agree.
// It is emitted when it starts, and again when it ends, with a Status or an Error.
// Its environment, input and output are left out, since they may hold secrets.
type Program struct {
	Argv     []string `json:"argv"`
	Status   *int     `json:"status"`
	Seconds  float64  `json:"seconds"`
	TimedOut bool     `json:"timed_out,omitempty"`
	Error    string   `json:"error,omitempty"` // why it could not be started, or was stopped
}

// Running reports whether the program has yet to end.
func (p Program) Running() bool { return p.Status == nil && p.Error == "" }

// A Sample is one reading of a GPU's sensors, taken while a step runs.
type Sample struct {
	GPU            int      `json:"gpu"`
	Step           int      `json:"step,omitempty"`   // the ID of the Step
	SpanS          float64  `json:"span_s,omitempty"` // how many seconds of the step's load it stands for
	PowerW         *float64 `json:"power_w,omitempty"`
	TempC          *float64 `json:"temp_c,omitempty"`
	MemoryTempC    *float64 `json:"memory_temp_c,omitempty"`
	SMClockMHz     *float64 `json:"sm_clock_mhz,omitempty"`
	MemoryClockMHz *float64 `json:"memory_clock_mhz,omitempty"`
	Throttle       []string `json:"throttle,omitempty"` // the reasons for which the clocks are held down
}

// Progress is the state of a step on one GPU, about once per Sample.
type Progress struct {
	Step   int     `json:"step"`
	GPU    int     `json:"gpu"`
	Rate   float64 `json:"rate"`
	Unit   string  `json:"unit"`   // "TFLOP/s", "GB/s", or empty where the step has no rate
	Errors uint64  `json:"errors"` // wrong values so far
}

// Wrong is a kernel launch or a copy that had wrong values, with the sensor readings just after it.
type Wrong struct {
	GPU        int      `json:"gpu"`
	Step       int      `json:"step"`
	Values     uint64   `json:"values"`
	TempC      *float64 `json:"temp_c,omitempty"`
	SMClockMHz *float64 `json:"sm_clock_mhz,omitempty"`
	PowerW     *float64 `json:"power_w,omitempty"`
}

// An Xid is an error that the driver reported during the run.
type Xid struct {
	GPU  int    `json:"gpu"`
	Code int    `json:"code"`
	Line string `json:"line,omitempty"` // of the kernel log, if that can be read
}

// Cause says why a run ended.
type Cause string

// The causes. A script that ran to its end, or called exit, is Completed.
const (
	Completed   Cause = "completed"
	ScriptError Cause = "script_error" // the script or the command line is wrong
	Untestable  Cause = "untestable"   // no driver, no GPU, or --timeout
	Signalled   Cause = "signal"
	FailedFast  Cause = "fail_fast" // a check failed under --fail-fast
)

// End closes a run. A journal without one was cut short.
type End struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message,omitempty"`
	Signal  int    `json:"signal,omitempty"`
	Exit    int    `json:"exit,omitempty"` // the argument of the script's exit()
	Strict  bool   `json:"strict,omitempty"`
}
