package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"gpush/internal/run"
)

// stopOn returns a context that the first of the signals cancels. A second one
// exits at once. Both are handled here, since PID 1 has no default action.
func stopOn(parent context.Context, signals ...os.Signal) context.Context {
	// A reader that has left, as head does, must not cost the run its report.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals = append(signals, syscall.SIGQUIT) // or Go would dump its goroutines and leave the terminal raw
	if !signal.Ignored(syscall.SIGHUP) {       // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	received := make(chan os.Signal, 2)
	signal.Notify(received, signals...)
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		cancel(run.Signal((<-received).(syscall.Signal)))
		first := time.Now()
		// timeout(1) signals both the process and its group, which is one request.
		for s := range received {
			if time.Since(first) > 50*time.Millisecond {
				os.Exit(128 + int(s.(syscall.Signal)))
			}
		}
	}()
	return ctx
}
