package main

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// A terminal runs gpush on a pseudo-terminal, and shows what a person would see there.
type terminal struct {
	*testing.T
	dir   string
	cmd   *exec.Cmd
	pty   *os.File
	ended chan struct{} // all output has been shown

	mu     sync.Mutex
	screen *vt.Emulator
}

func openTerminal(t *testing.T, width, height int, args ...string) *terminal {
	t.Helper()
	u := &terminal{T: t, dir: t.TempDir(), cmd: exec.CommandContext(t.Context(), "gpush", args...), screen: vt.NewEmulator(width, height), ended: make(chan struct{})}
	u.cmd.Dir, u.cmd.Env = u.dir, []string{"HOME=" + u.dir, "TERM=xterm-256color"}
	var err error
	if u.pty, err = pty.StartWithSize(u.cmd, &pty.Winsize{Rows: uint16(height), Cols: uint16(width)}); err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	go func() { _, _ = io.Copy(u.pty, u.screen) }() // its answers to queries
	go func() {
		defer close(u.ended)
		_, _ = io.Copy(u, u.pty) // ends in EIO
	}()
	t.Cleanup(func() {
		_ = u.cmd.Wait()
		u.pty.Close()
	})
	return u
}

// Write shows output.
func (u *terminal) Write(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.screen.Write(p)
}

func (u *terminal) text() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.screen.String()
}

func (u *terminal) resize(width, height int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.screen.Resize(width, height)
	if err := pty.Setsize(u.pty, &pty.Winsize{Rows: uint16(height), Cols: uint16(width)}); err != nil {
		u.Fatal(err)
	}
}

// see types keys, waits until the screen matches all the patterns at once, and returns it.
func (u *terminal) see(keys string, patterns ...string) string {
	u.Helper()
	if _, err := u.pty.WriteString(keys); err != nil {
		u.Fatal(err)
	}
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		text, missing := u.text(), ""
		for _, p := range patterns {
			if !regexp.MustCompile("(?m)" + p).MatchString(text) {
				missing = p
			}
		}
		if missing == "" {
			return text
		}
		if time.Since(began) > 20*time.Second {
			u.Fatalf("after %q, nothing matches %q in:\n%s", keys, missing, text)
		}
	}
}

// enter runs a statement on a cleared screen, and waits for the next prompt.
func (u *terminal) enter(statement string, patterns ...string) string {
	u.Helper()
	u.see("print('\\x1b[H\\x1b[2J' + 'cl' + 'ear')\r", `\Aclear *\ngpush> *\s*\z`)
	return u.see(statement+"\r", append(patterns, `\n.*\S.*\n(.*\n)*gpush> *\s*\z`)...)
}

// end wants an exit status, and the terminal as it was at the start.
func (u *terminal) end(status int) {
	u.Helper()
	if _ = u.cmd.Wait(); u.cmd.ProcessState.ExitCode() != status {
		u.Errorf("got %v, want status %d:\n%s", u.cmd.ProcessState, status, u.text())
	}
	<-u.ended
	const cooked = unix.ECHO | unix.ICANON | unix.ISIG
	if mode, err := unix.IoctlGetTermios(int(u.pty.Fd()), unix.TCGETS); err != nil || mode.Lflag&cooked != cooked || u.screen.IsAltScreen() || u.screen.CursorHidden() {
		u.Errorf("the terminal was not given back (%v)", err)
	}
}

func TestLiveView(t *testing.T) {
	t.Parallel()
	u := openTerminal(t, 100, 30, "--sim=h100x4", "--fault", "remap-failed:gpu=2", "--fault", "thermal:gpu=1", "--fault", "ib-down:hca=3", "burnin", "duration=100h")
	u.see("", `^\[simulated\] phase [35] of 7: (memory|full power) *\n\[=+> +\] +\d+%  \d+d\d+h left in all *\nstress\.`,
		`^GPU +Rate +Power +Temp +Clock +Slowed by +So far`, `^0 +\d+ (GB|TFLOP)/s +\d+ W +\d+ C +\d+ MHz .* ok`,
		`^1 .* heat +FAIL`, `^2 .* FAIL remap\.failed`, `^mlx5_3: WARN ib\.state`)
	u.see("\x03", "INTERRUPTED")
	if u.end(130); strings.Contains(u.text(), "So far") {
		t.Errorf("the live view was left behind:\n%s", u.text())
	}
}

// A ticket is followed by typing what help() offers.
func TestTickets(t *testing.T) {
	for _, c := range []struct{ symptom, fault, command, finding string }{
		{"NaN", "sm-data:gpu=1", `run\("sdc".*?\)`, `GPU 1 (units|burn)\.results`},
		{"straggler", "nvlink-slow:gpu=1,factor=0.6", `run\("burnin".*?\)`, `GPU 1 (peer_copy|all_reduce|links)\.rate`},
		{"slow", "slow:gpu=1,factor=0.8", `run\("burnin".*?\)`, `GPU 1 burn\.like_gpus`},
		{"hot", "thermal:gpu=1", `run\("burnin".*?\)`, `GPU 1 throttle\.thermal`},
		{"xid 79", "old-xid:gpu=1,code=79", `run\("burnin"\)`, `GPU 1 xid\.past`},
	} {
		t.Run(c.symptom, func(t *testing.T) {
			if testing.Short() && c.symptom != "slow" {
				t.Skip("it runs a whole recipe")
			}
			t.Parallel()
			u := openTerminal(t, 250, 150, "--sim=h100x3", "--fault", c.fault)
			u.see("", "gpush>")
			command := regexp.MustCompile(c.command).FindString(u.enter(`help("`+c.symptom+`")`, c.command))
			u.enter(command, `^FAIL \(simulated\): \w+, with \d+ finding`)
			if found := u.enter("findings()", "^FAIL  "+c.finding, "Action: "); regexp.MustCompile(`FAIL  GPU [02]`).MatchString(found) {
				t.Errorf("a good GPU is blamed:\n%s", found)
			}
			u.enter(`save_report("ticket.md")`, `^"ticket.md"`)
			if ticket, err := os.ReadFile(u.dir + "/ticket.md"); !regexp.MustCompile(`(?s)^# FAIL.*\nGPU 1 \(serial \d+\) .*Machine.*nvidia-bug-report`).Match(ticket) {
				t.Errorf("%v:\n%s", err, ticket)
			}
			u.see("\x04")
			u.end(1)
		})
	}
}

func TestResultsAtThePrompt(t *testing.T) {
	t.Parallel()
	u := openTerminal(t, 100, 60, "--sim=h100x8")
	u.see("", "gpush>")
	table := u.enter(`stress.burn("2s")`, `^gpu +ok +precision +tflops +power_w +temp_c`, `^GPU 7 +True +bf16 +8\d\d`)
	if lines := strings.Count(strings.TrimSpace(table), "\n"); lines > 13 {
		t.Errorf("%d lines:\n%s", lines, table)
	}
	u.enter("_[7]", "sms_seen = 132")
	u.enter(`load("@gpush//lib/bandwidth.star", "bandwidth"); bandwidth()`, `^_\.memory +8 results`)
	u.see("\x04")
	u.end(0)
}
