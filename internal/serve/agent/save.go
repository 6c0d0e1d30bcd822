package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"gpush/internal/result/event"
	"gpush/internal/result/report"
)

// This file writes the agent's memory and its reports.

type saveResult struct {
	verdicts string // verdictsOf the last report that has been written, by this save or an earlier one
	err      error
}

// hurrySave has the memory saved now, unless writing fails. Then it is tried once a look.
func (a *Agent) hurrySave() {
	if a.files != nil && a.files.saveErr == nil {
		a.files.save.hurry()
	}
}

// saveIfDue takes in a save that has ended, and starts the next.
func (a *Agent) saveIfDue() {
	f := a.files
	if f == nil || a.lookedAt.IsZero() {
		return
	}
	now := a.clock.Now()
	if result, ended := f.save.collect(); ended {
		f.saveErr = result.err
		f.verdicts = result.verdicts
		if result.err != nil {
			f.save.due = now.Add(min(lookInterval, a.QuietPeriod))
		}
	}
	if f.save.hasTaken(patience, now) {
		f.saveErr = fmt.Errorf("writing to %s has not ended yet", f.folder.path)
	}
	a.setTrouble(WriteTrouble, cmp.Or(f.saveErr, f.copyErr))
	if f.save.isDue(now) {
		a.startSave()
	}
}

// startSave writes the memory, and a report if a verdict has changed since the last.
func (a *Agent) startSave() {
	f := a.files
	f.save.due = a.clock.Now().Add(saveInterval)
	written := f.verdicts
	verdicts := written
	if a.status.Ready {
		verdicts = verdictsOf(a.status.Report)
	}
	r := a.status.Report
	data, encodeErr := json.Marshal(memory{
		Format:   memoryFormat,
		BootID:   a.bootID,
		Cards:    a.cards,
		Findings: a.ledger.entries,
		Watch:    a.watchMemory(),
		Terms:    a.terms,
		Verdicts: verdicts,
	})
	f.save.start(a.clock, a.wake, func() saveResult {
		result := saveResult{verdicts: verdicts}
		if verdicts != written {
			if result.err = f.folder.saveReport(r); result.err != nil {
				result.verdicts = written
			}
		}
		memoryErr := encodeErr
		if encodeErr == nil {
			memoryErr = f.folder.saveMemory(data)
		}
		result.err = cmp.Or(memoryErr, result.err)
		return result
	})
}

// verdictsOf sums up a report: the node's verdict, and which parts fail which checks or could not be checked.
func verdictsOf(r *report.Report) string {
	items := []string{string(r.Verdict)}
	for _, c := range r.ChecksWith(event.Fail, event.Error) {
		items = append(items, fmt.Sprintf("%s %s %s", c.Part.Label(), c.Name, c.Status))
	}
	return strings.Join(items, ", ")
}

// awaitSave reports whether no save is under way, after waiting for a few seconds if one is.
func (a *Agent) awaitSave() bool {
	f := a.files
	for f.save.isUnderWay() {
		err := a.clock.Wait(context.Background(), a.wake, 3*time.Second)
		result, ended := f.save.collect()
		if ended {
			f.verdicts = result.verdicts
		}
		if result.err != nil || !ended && err != nil {
			a.Log.Error("the memory may be out of date", "detail", errors.Join(result.err, err))
			return ended
		}
	}
	return true
}
