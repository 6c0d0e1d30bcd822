package sim

import (
	"context"
	"time"

	"gpush/internal/workload"
)

// coreLoad is the work that a core has been given, which it does until then.
type coreLoad struct {
	seconds time.Duration
	until   time.Time
}

type cpu struct{ *Node }

func (cpu) Socket(core int) int { return core / coresPerSocket }

func (cpu) Cores() []int { return coresOf(0, sockets*coresPerSocket) }

func (c cpu) Spin(ctx context.Context, core int, r *workload.Round, d time.Duration) (rounds, digest uint64) {
	d = max(d, time.Millisecond)
	c.coreLoad[core] = coreLoad{c.coreLoad[core].seconds + d, c.clock.Now().Add(d)}
	c.sleep(ctx, d)
	rounds = uint64(d.Seconds() * 5e9 / workload.RoundFlops)
	digest = rounds * r.Answer
	if f := c.active(cpuWrong, every); f != nil && f.core == core {
		digest++
	}
	return rounds, digest
}
