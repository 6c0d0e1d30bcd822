package agent

import (
	"time"

	"gpush/internal/base/clock"
)

// A chore is work that may hang, such as a recipe or a write to a network file system. It runs beside the agent's
// loop, which alone calls these methods. It never runs twice at once, so one that hangs holds only one goroutine.
type chore[T any] struct {
	began   time.Time
	due     time.Time // when it is next wanted; the loop sets that
	hurried bool      // it is wanted at once, whatever due says
	result  chan T    // nil unless it is under way
}

func (c *chore[T]) isUnderWay() bool { return c.result != nil }

func (c *chore[T]) isDue(now time.Time) bool {
	isWanted := c.hurried || !now.Before(c.due)
	return isWanted && !c.isUnderWay()
}

// hurry asks for a run as soon as possible. If one is under way, another follows, since it may have missed the change.
func (c *chore[T]) hurry() { c.hurried = true }

// hasTaken reports whether the chore is under way, and has been for that long.
func (c *chore[T]) hasTaken(d time.Duration, now time.Time) bool {
	return c.isUnderWay() && now.Sub(c.began) >= d
}

// start runs work in the background, and signals wake when it has ended.
func (c *chore[T]) start(clk clock.Clock, wake chan<- struct{}, work func() T) {
	result := make(chan T, 1)
	c.result = result
	c.began = clk.Now()
	c.hurried = false
	clk.Go(func() {
		result <- work()
		select {
		case wake <- struct{}{}:
		default: // another chore has signalled already
		}
	})
}

// collect returns the result, once, if the chore has ended.
func (c *chore[T]) collect() (result T, ended bool) {
	select {
	case result = <-c.result:
		c.result = nil
		return result, true
	default:
		return result, false
	}
}
