package agent

import (
	"cmp"
	"context"
	"errors"

	"gpush/builtins"
	"gpush/internal/watch/health"
	"gpush/internal/watch/monitor"
)

// This file decides when the recipe runs, and takes in what a run has found.

// startRecipeIfDue runs the recipe right after a look, whose readings it gets.
func (a *Agent) startRecipeIfDue(ctx context.Context) {
	now := a.clock.Now()
	if a.recipe.isUnderWay() {
		// The first look waits for the first run, so that one is late sooner.
		allowed := patience
		if a.lastRun != nil {
			allowed += recipeDeadline
		}
		if a.recipe.hasTaken(allowed, now) {
			a.setTrouble(RecipeTrouble, errors.New("it has not ended yet"))
		}
		return
	}
	if !a.isRecipeDue() {
		return
	}
	given := a.readings
	watched := a.watchMemory()
	a.recipe.start(a.clock, a.wake, func() *recipeRun { return a.Recipe.run(ctx, a.Hardware, given, watched) })
}

func (a *Agent) isRecipeDue() bool {
	if a.recipe.began.IsZero() {
		return true
	}
	// One that had to be stopped is not hurried. If it loops, it would take a whole core for as long as anything fails.
	wasTooSlow := a.lastRun != nil && errors.Is(a.lastRun.err, errTooSlow)
	isHurried := a.recipe.hurried && !wasTooSlow
	isWanted := isHurried || a.hasPassed(recipeInterval, a.recipe.began)
	hasJustLooked := a.lookedAt.After(a.recipe.began) && !a.hasPassed(tickInterval, a.lookedAt)
	return isWanted && hasJustLooked
}

// hurryRecipe has the recipe run after the next look.
func (a *Agent) hurryRecipe() { a.recipe.hurry() }

// collectRecipe takes in a run of the recipe that has ended.
// Its only error is that of a first run which has refused its parameters.
func (a *Agent) collectRecipe() error {
	run, ended := a.recipe.collect()
	if !ended {
		return nil
	}
	if _, refused := errors.AsType[*builtins.ArgumentError](run.err); refused && a.lastRun == nil {
		return run.err
	}
	a.lastRun = run
	a.stale = true
	a.setTrouble(RecipeTrouble, run.trouble())
	ranToEnd := run.err == nil
	if ranToEnd {
		a.lastFullRun = run
		a.lastRead.Recipe = a.clock.Now()
	}
	a.takeTerms(run.node.Monitor().Terms(), ranToEnd)
	a.ledger.take(look{
		by:       byRecipe,
		at:       run.began,
		readings: run.readings,
		checks:   run.checks,
		ranToEnd: ranToEnd,
	})
	return nil
}

// takeTerms keeps the limits that a run of the recipe has asked the monitor to watch by.
func (a *Agent) takeTerms(terms monitor.Terms, ranToEnd bool) {
	var none monitor.Terms
	switch {
	case !ranToEnd:
		// It may have stopped before it had given them all, so they are better only than none.
		a.terms = cmp.Or(a.terms, terms)
	case terms == none:
		// It has only checks of its own. The whole node is then watched by the default limits.
		standard := new(health.DefaultLimits())
		a.terms = monitor.Terms{GPUs: standard, Host: standard}
	default:
		a.terms = terms
	}
}
