// Package agent is `gpush serve`: it watches a node for months, without load, and keeps a Status of it on a Board.
// docs/serve.md is its manual.
//
// Findings come from three places:
//   - The monitor judges what happens between two looks: errors, Xids, slowdowns and links that go down.
//   - The recipe judges the node's present state, and gives the monitor its limits and waivers.
//   - The reports directory has the failures of tests, which stand until an equal test passes.
//
// Some words recur:
//   - A reading is one visit to NVML.
//   - A look is one round of judging: the monitor is given the latest readings, reads the host for itself, and says
//     what it finds. A run of the recipe goes into the ledger as a look too.
//   - A trouble is something that keeps the agent itself from working, such as a directory that it cannot read.
//   - The agent's memory is what it saves to a file, so that a restart loses nothing.
//
// Start at Status, in status.go. Then read Agent.Run, in this file, which is the one loop that owns all state.
//   - look.go decides when the hardware is read, and watch.go has the monitor judge it.
//   - rerun.go decides when the recipe runs, and recipe.go runs it.
//   - ledger.go says when a finding clears.
//   - scan.go reads the reports directory, and save.go writes to it.
//   - post.go makes the status, and report.go its report.
//
// Whatever may hang is a chore (chore.go) or has a deadline, so that it stops nothing else.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"gpush/internal/base/clock"
	"gpush/internal/base/units"
	"gpush/internal/node"
	"gpush/internal/result/compare"
	"gpush/internal/watch/activity"
	"gpush/internal/watch/monitor"
)

// How often each thing is done. A quiet period that is shorter than one of these takes its place, since a finding
// must not clear before anyone has looked for it again.
const (
	tickInterval      = 5 * time.Second  // the kernel log
	whileOpenInterval = 15 * time.Second // the sensors, while NVML is open
	lookInterval      = time.Minute      // the monitor's look, which reads the host; the sensors, while NVML is closed
	healthInterval    = 2 * time.Minute  // the GPUs' counters and flags; at every look if something is wrong
	recipeInterval    = 5 * time.Minute  // the recipe; sooner if something has changed or is wrong
	scanInterval      = 15 * time.Second // the reports directory; less often if it is slow to read
	saveInterval      = 10 * time.Minute // the agent's memory; at once if something has been found
)

// patience is how long a chore may run before a trouble says that it is late.
// A scan gets longer, since the directory may be large. So does any run of the recipe but the first.
const patience = 30 * time.Second

// The quiet period's default and its bounds.
const (
	DefaultQuietPeriod = time.Hour
	minQuietPeriod     = 2 * tickInterval
	maxQuietPeriod     = 30 * 24 * time.Hour
)

// A Config describes an agent.
type Config struct {
	// Hardware is the node. Its NVML is opened again and again, and closed in between if it is an io.Closer.
	Hardware node.Hardware
	Recipe   Recipe
	// Reports is the directory of the node's reports. Without one the agent knows of no test, and remembers nothing.
	Reports string
	// QuietPeriod is how long a fault of the kind that comes and goes must stay away for its finding to clear.
	QuietPeriod time.Duration
	Version     string // gpush's own
	Log         *slog.Logger
}

// An Agent watches one node.
type Agent struct {
	Config
	board   *Board
	clock   clock.Clock
	started time.Time
	wake    chan struct{} // signalled when a chore ends

	// The hardware: see look.go and watch.go.
	driver   driver
	readings *readings     // the latest
	readAt   time.Time     // when they were begun
	readTook time.Duration // with the opening and closing of NVML
	healthAt time.Time     // when they last included the counters and flags
	bootID   string
	cards    cards
	watch    *watch         // nil until the first look
	recalled monitor.Memory // for the next watch to go on from
	terms    monitor.Terms  // the limits that the recipe has given the monitor
	lookedAt time.Time
	logEnd   uint64 // the sequence number after the kernel log's last Xid, as of the last reading
	activity activity.Watcher

	// The recipe: see rerun.go.
	recipe      chore[*recipeRun]
	lastRun     *recipeRun // nil until one has ended
	lastFullRun *recipeRun // the last that ran to its end

	// The directory: see files.go.
	files       *files // nil without one
	failedTests []compare.FailedTest

	ledger   ledger
	troubles troubles
	lastRead ReadTimes
	status   *Status // the latest
	stale    bool    // the findings and the report must be made again, since more than the sensors has changed
}

// New checks a Config, and reads the agent's memory. It touches no driver.
func New(config Config) (*Agent, error) {
	if config.QuietPeriod < minQuietPeriod || config.QuietPeriod > maxQuietPeriod {
		return nil, fmt.Errorf("--quiet-period must be from %s to %s",
			units.FormatDuration(minQuietPeriod), units.FormatDuration(maxQuietPeriod))
	}
	if _, err := config.Recipe.Libraries.Open(config.Recipe.Name); err != nil {
		return nil, err
	}
	hw := config.Hardware
	a := &Agent{
		Config:   config,
		board:    NewBoard(),
		clock:    hw.Clock,
		started:  hw.Clock.Now(),
		wake:     make(chan struct{}, 1),
		driver:   driver{clock: hw.Clock, nvml: hw.NVML},
		readings: &readings{},
		ledger:   ledger{quiet: config.QuietPeriod},
		status:   &Status{},
		stale:    true,
	}
	if config.Reports != "" {
		if info, err := os.Stat(config.Reports); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("--reports %s: there is no such directory", config.Reports)
		}
		if err := a.openFiles(); err != nil {
			return nil, err
		}
	}
	a.post()
	return a, nil
}

// Board returns the board on which the agent posts its status.
func (a *Agent) Board() *Board { return a.board }

// Run watches the node until ctx ends, and then saves its memory and returns nil. It gives up only if the recipe
// refuses its parameters at the start. On the simulator, the caller must be a participant of the clock.
func (a *Agent) Run(ctx context.Context) error {
	defer a.closeFiles()
	defer a.driver.release()
	for ctx.Err() == nil {
		if err := a.collectRecipe(); err != nil {
			return err
		}
		a.lookIfDue(ctx)
		if ctx.Err() != nil {
			break // What was read may have been cut short.
		}
		a.startRecipeIfDue(ctx)
		a.scanIfDue()
		a.post()
		a.saveIfDue()
		_ = a.clock.Wait(ctx, a.wake, a.untilNextTick()) // whatever ends the wait, the loop looks at it
	}
	return nil
}

// untilNextTick keeps the ticks at fixed times, however long the work in them takes.
func (a *Agent) untilNextTick() time.Duration {
	return tickInterval - a.clock.Now().Sub(a.started)%tickInterval
}

// hasPassed reports whether the effective interval has passed since t.
func (a *Agent) hasPassed(interval time.Duration, t time.Time) bool {
	return a.clock.Now().Sub(t) > a.effectiveInterval(interval)
}

// effectiveInterval is the shorter of the interval and the quiet period, less half a tick for the ticks' jitter.
func (a *Agent) effectiveInterval(interval time.Duration) time.Duration {
	return min(interval, a.QuietPeriod) - tickInterval/2
}
