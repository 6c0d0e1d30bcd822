package host

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

type reader struct {
	root string
	// openDevice opens and closes a device node.
	openDevice func(path string) error
	// stuck holds the keys of reads that have outlived their deadline.
	stuck sync.Map
}

// New reads the machine whose /proc, /sys, /dev and /etc are under root, normally "/".
func New(root string) Reader { return NewMachine(root) }

// NewMachine is New, with the further readings of a Machine.
func NewMachine(root string) Machine {
	return &reader{root: root, openDevice: func(path string) error {
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		return unix.Close(fd)
	}}
}

func (r *reader) path(name string) string { return filepath.Join(r.root, name) }

// within runs read for all keys at once. A read that is late gives the zero
// value, and is not tried again until it has returned: each one holds a thread.
func within[T any](r *reader, deadline time.Duration, keys []string, read func(i int) T) []T {
	type answer struct {
		i     int
		value T
	}
	answers := make(chan answer, len(keys))
	pending := map[int]chan struct{}{}
	for i, key := range keys {
		if done, ok := r.stuck.Load(key); ok {
			select {
			case <-done.(chan struct{}):
				r.stuck.Delete(key)
			default:
				continue
			}
		}
		done := make(chan struct{})
		pending[i] = done
		go func() {
			defer close(done)
			answers <- answer{i, read(i)}
		}()
	}
	values := make([]T, len(keys))
	for late := time.After(deadline); len(pending) > 0; {
		select {
		case a := <-answers:
			values[a.i] = a.value
			delete(pending, a.i)
		case <-late:
			for i, done := range pending {
				r.stuck.Store(keys[i], done)
			}
			return values
		}
	}
	return values
}

// attribute is the start of a kernel file, trimmed, or empty if it cannot be
// read. It makes one read: os.ReadFile polls for ever on a sensor that answers EAGAIN.
func attribute(path ...string) string {
	fd, err := unix.Open(filepath.Join(path...), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	buf := make([]byte, 4096)
	n, err := unix.Read(fd, buf)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(buf[:n]))
}

// lookup finds the first line "key SEPARATOR value" in text, and returns the value.
func lookup(text, key, separator string) string {
	for line := range strings.Lines(text) {
		if k, v, ok := strings.Cut(line, separator); ok && strings.TrimSpace(k) == key {
			return strings.TrimSpace(v)
		}
	}
	return ""
}

// linkName is the last element of a symbolic link's target, or empty.
func linkName(path ...string) string {
	target, err := os.Readlink(filepath.Join(path...))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// numbered lists the paths in dir that match pattern, with "x2" before "x10".
func numbered(dir, pattern string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a class that does not exist has no members
	for _, e := range entries {
		if ok, _ := filepath.Match(pattern, e.Name()); ok {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return paths
}

func nonempty(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// natural parses a number from 0 up; the kernel writes -1 for "none".
func natural(s string) *int {
	if n, err := strconv.Atoi(s); err == nil && n >= 0 {
		return &n
	}
	return nil
}

func counter(s string) *uint64 {
	if n, err := strconv.ParseUint(s, 10, 64); err == nil {
		return &n
	}
	return nil
}

// leading parses the number that starts a text such as "400 Gb/sec (4X NDR)".
func leading(s string) *float64 {
	word, _, _ := strings.Cut(s, " ")
	if n, err := strconv.ParseFloat(word, 64); err == nil {
		return &n
	}
	return nil
}

// cpuList parses a list such as "0-3,8".
func cpuList(s string) (cpus []int) {
	for span := range strings.SplitSeq(s, ",") {
		from, to, _ := strings.Cut(span, "-")
		first, last := natural(from), natural(cmp.Or(to, from))
		if first == nil || last == nil {
			return nil
		}
		for cpu := *first; cpu <= *last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}
