package agent

import (
	"cmp"
	"fmt"
	"time"

	"gpush/internal/result/compare"
)

// This file reads the failed tests in the reports directory.

type scanResult struct {
	failed  []compare.FailedTest
	damaged []error // of the reports that were left out
	lossErr error   // see folder.checkForLoss
	readErr error
	copyErr error
}

// scanIfDue takes in a scan of the directory that has ended, and starts the next.
func (a *Agent) scanIfDue() {
	f := a.files
	if f == nil || a.watch == nil { // The failures depend on which cards the node has.
		return
	}
	now := a.clock.Now()
	if result, ended := f.scan.collect(); ended {
		a.takeScan(result, now)
	}
	if f.scan.hasTaken(2*patience, now) {
		f.hasScanned = true // The status gets ready without it, and the trouble says what is missing.
		a.setTrouble(ReadTrouble, fmt.Errorf("reading %s has not ended yet", a.Reports))
	}
	if !f.scan.isDue(now) {
		return
	}
	gpus := a.watch.describeGPUs()
	f.scan.start(a.clock, a.wake, func() (result scanResult) {
		result.failed, result.damaged, result.readErr = f.archive.Failures(gpus, now)
		if result.readErr == nil {
			result.lossErr = f.folder.checkForLoss()
			result.copyErr = f.folder.keepCopies(result.failed)
		}
		return result
	})
}

func (a *Agent) takeScan(result scanResult, now time.Time) {
	f := a.files
	f.scan.due = f.scan.began.Add(a.scanPeriod(now.Sub(f.scan.began)))
	a.stale = a.stale || !f.hasScanned
	f.hasScanned = true
	a.setTrouble(ReadTrouble, result.readErr)
	if result.readErr != nil {
		return // The failures that were last read still stand.
	}
	a.lastRead.Reports = now
	a.stale = a.stale || len(a.failedTests) > 0 || len(result.failed) > 0
	a.failedTests = result.failed

	var reportDamage error
	if count := len(result.damaged); count == 1 {
		reportDamage = result.damaged[0]
	} else if count > 1 {
		reportDamage = fmt.Errorf("%w (and %d more)", result.damaged[0], count-1)
	}
	f.copyErr = result.copyErr
	a.setTrouble(DamagedTrouble, cmp.Or(result.lossErr, reportDamage))
	a.setTrouble(WriteTrouble, cmp.Or(f.saveErr, f.copyErr))
}

// scanPeriod is the time from the start of a scan that took that long to the start of the next.
// A whole fleet's directory may be slow to read. Scans aim at 0.2% of the time, but start at least every 5 minutes.
func (a *Agent) scanPeriod(took time.Duration) time.Duration {
	const (
		timesAsLong = 500
		longest     = 5 * time.Minute
	)
	usual := a.effectiveInterval(scanInterval)
	return max(usual, min(timesAsLong*took, longest))
}

// hurryScan has the directory read now.
func (a *Agent) hurryScan() {
	if a.files != nil {
		a.files.scan.hurry()
	}
}
