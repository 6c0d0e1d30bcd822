package shell

import (
	"bytes"
	"io"
	"strings"
	"sync"
)

const (
	ctrlC      = 3
	deleteKey  = "\x1b[3~"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// A keyboard stands between the terminal and readline. It reads all the time,
// so that it sees Ctrl-C while a statement runs, and hands over a line at most,
// so that it knows what a paste holds next.
type keyboard struct {
	mu        sync.Mutex
	changed   sync.Cond
	queue     []byte
	recent    []byte // the last bytes typed, to spot a sequence that a read has split
	pasting   bool
	closed    bool
	deleted   bool   // the last key handed over was Delete
	interrupt func() // set while a statement runs
}

func newKeyboard(terminal io.Reader) *keyboard {
	k := new(keyboard)
	k.changed.L = &k.mu
	go func() {
		_, _ = io.Copy(k, terminal) // a hang-up is an end of input like any other
		k.Close()
	}()
	return k
}

// Write takes keys as they are typed.
func (k *keyboard) Write(keys []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, key := range keys {
		switch {
		case key == 0: // Ctrl-Space, which readline takes for the end of input
		case key == '\n' && bytes.HasSuffix(k.recent, []byte("\r")):
		case key == '\t' && k.pasting:
			k.queue = append(k.queue, indent...)
		default:
			k.queue = append(k.queue, key)
		}
		k.recent = append(k.recent[max(0, len(k.recent)-len(pasteStart)+1):], key)
		if recent := string(k.recent); recent == pasteStart || recent == pasteEnd {
			k.pasting, k.queue = recent == pasteStart, bytes.TrimSuffix(k.queue, k.recent)
		}
	}
	k.notify()
	return len(keys), nil
}

// notify also drops what was typed ahead of a Ctrl-C, as a terminal does.
func (k *keyboard) notify() {
	if i := bytes.LastIndexByte(k.queue, ctrlC); i >= 0 && k.interrupt != nil {
		k.queue = k.queue[i+1:]
		k.interrupt()
	}
	k.changed.Broadcast()
}

// onInterrupt has Ctrl-C call f, or with nil go to readline again.
func (k *keyboard) onInterrupt(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.interrupt = f
	k.notify()
}

func (k *keyboard) Read(p []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for len(k.queue) == 0 {
		if k.closed {
			k.deleted = false
			return 0, io.EOF
		}
		k.changed.Wait()
	}
	keys := k.queue
	if i := bytes.IndexAny(keys, "\r\n\x03\x04"); i >= 0 {
		keys = keys[:i+1]
	}
	if i := bytes.Index(keys, []byte(deleteKey)); i >= 0 {
		keys = keys[:i+len(deleteKey)]
	}
	n := copy(p, keys)
	k.queue, k.deleted = k.queue[n:], bytes.HasSuffix(p[:n], []byte(deleteKey))
	return n, nil
}

func (k *keyboard) Close() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.closed = true
	k.changed.Broadcast()
	return nil
}

// wasDelete tells Delete on an empty line, which readline reports as the end
// of input, from Ctrl-D.
func (k *keyboard) wasDelete() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.deleted
}

// hungUp reports whether the terminal is gone.
func (k *keyboard) hungUp() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.closed
}

// ahead returns the next line that is waiting and has code on it, or "".
func (k *keyboard) ahead() string {
	k.mu.Lock()
	defer k.mu.Unlock()
	for line := range strings.FieldsFuncSeq(string(k.queue), func(r rune) bool { return r == '\r' || r == '\n' }) {
		if !isBlank(line) {
			return line
		}
	}
	return ""
}
