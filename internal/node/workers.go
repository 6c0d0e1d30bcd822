package node

import (
	"context"
	"slices"
	"time"

	"gpush/internal/clock"
	"gpush/internal/event"
	"gpush/internal/worker"
	"gpush/internal/workload"
)

// start spawns a worker that Close will end. gpu is the index of its one GPU, or nil.
func (n *Node) start(uuids []string, gpu *int) (*worker.Worker, error) {
	w, err := worker.Start(n.Clock, n.Spawn, uuids, func(f *workload.Failure) {
		n.emit(event.Event{Check: &event.Check{Name: "worker.alive", GPU: gpu, Status: event.Error, Detail: f.Message, Action: f.Action}})
	})
	if err == nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.workers = append(slices.DeleteFunc(n.workers, hasEnded), w)
	}
	return w, err
}

func hasEnded(w *worker.Worker) bool {
	select {
	case <-w.Gone():
		return true
	default:
		return false
	}
}

// exitGrace is how long a killed worker has to leave the GPU. One that is stuck
// in the kernel is left behind, with SIGKILL pending.
const exitGrace = 3 * time.Second

// Close ends every worker. Call it once the report is written.
func (n *Node) Close() {
	n.mu.Lock()
	workers := slices.Clone(n.workers)
	n.mu.Unlock()
	clock.Each(n.Clock, workers, func(_ int, w *worker.Worker) { n.retire(w) })
}

func (n *Node) retire(w *worker.Worker) {
	w.Kill()
	_ = n.Clock.Wait(context.Background(), w.Gone(), exitGrace)
}

// A downError is why a GPU is given no more work. A check has said so already.
type downError string

func (e downError) Error() string { return "not run: " + string(e) }

func (g *GPU) whyDown() error {
	if g.openErr != nil {
		g.reportUnreadable(g.openErr)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down != "" {
		return downError(g.down)
	}
	return nil
}

func (g *GPU) warm() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.worker != nil && g.worker.Idle()
}

func (g *GPU) retireIdleWorker() {
	g.mu.Lock()
	w := g.worker
	g.mu.Unlock()
	if w != nil && w.Idle() {
		g.node.retire(w)
	}
}

// ownWorker returns the GPU's worker, which it starts if there is none alive.
func (g *GPU) ownWorker() (*worker.Worker, error) {
	if err := g.whyDown(); err != nil {
		return nil, err
	}
	g.mu.Lock()
	old := g.worker
	g.mu.Unlock()
	if old != nil && !old.Alive() {
		g.node.retire(old) // until it has gone, it holds its memory
	}
	g.otherProcesses(context.Background()) // notes who was there before us
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.worker == nil || !g.worker.Alive() {
		w, err := g.node.start([]string{g.UUID}, &g.Index)
		if err != nil {
			return nil, err
		}
		g.worker, g.guests = w, append(g.guests, w)
	}
	return g.worker, nil
}
