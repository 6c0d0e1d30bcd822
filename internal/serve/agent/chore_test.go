package agent

import (
	"testing"
	"time"

	"gpush/internal/base/clock"
)

// A card may be swapped while the reports are being scanned for the old one. That scan must not put off the next.
func TestAChoreThatIsHurriedWhileUnderWayRunsOnceMore(t *testing.T) {
	clk := clock.NewVirtual(time.Now())
	wake := make(chan struct{}, 1)
	var c chore[bool]
	start := func() { c.start(clk, wake, func() bool { return true }) }
	finish := func() {
		if err := clk.Wait(t.Context(), wake, time.Minute); err != nil {
			t.Fatal(err)
		}
		c.collect()
		c.due = clk.Now().Add(time.Hour)
	}

	start()
	c.hurry()
	if c.isDue(clk.Now()) {
		t.Error("it is due while it is under way")
	}
	finish()
	if !c.isDue(clk.Now()) {
		t.Error("it has forgotten that it was hurried")
	}

	start()
	finish()
	if c.isDue(clk.Now()) {
		t.Error("it is still hurried after another run")
	}
}
