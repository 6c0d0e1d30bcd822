package workload

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Near is Platform.Near on a real host. It runs f on a thread of its own that
// ends with it, so no other goroutine inherits the affinity.
func Near(cpus []int, f func()) bool {
	moved := make(chan bool)
	go func() {
		runtime.LockOSThread()
		var allowed, wanted unix.CPUSet
		err := unix.SchedGetaffinity(0, &allowed)
		for _, cpu := range cpus {
			if allowed.IsSet(cpu) {
				wanted.Set(cpu)
			}
		}
		ok := err == nil && unix.SchedSetaffinity(0, &wanted) == nil
		f()
		moved <- ok
	}()
	return <-moved
}
