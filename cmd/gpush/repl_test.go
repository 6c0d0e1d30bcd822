package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func TestPrompt(t *testing.T) {
	for name, c := range map[string]struct {
		steps  []string // keys, and then what must appear
		signal os.Signal
		status int
	}{
		"Ctrl-C stops a workload, and the next one runs": {steps: []string{
			"b = stress.burn; print('x' * 3)\rwhile True: b('1h')\r", "xxx", "", "stress.burn", "\x03", "interrupted",
			"[r.ok for r in stress.burn('1s')]\r", "[True, True]", "\x04", "",
		}, status: 3},
		"an interrupted burn-in is no pass": {steps: []string{
			"load('@gpush//lib/burnin.star', 'burnin')\r", "", "burnin(duration = '1000h')\r", "stress.memory", "\x03", "interrupted", "\x04", "ERROR",
		}, status: 3},
		"Ctrl-C on what tests nothing costs nothing": {steps: []string{
			"[r.ok for r in stress.burn('1s')]\r", "[True, True]", "print('z' * 3)\rwhile True: pass\r", "zzz", "", "while", "\x03", "interrupted", "\x04", "",
		}},
		"SIGQUIT at the prompt":                           {signal: syscall.SIGQUIT, status: 131},
		"a failed check is shown, and decides the status": {steps: []string{"check('a' + 'b', False)\r", "node ab", "exit\r", ""}, status: 1},
		"completion of devices and results": {steps: []string{
			"gpu.devices()[1].ind\t + 40\r", "41", "stress.burn('1s', prec\t'fp16')[0].precis\t.upper()\r", `"FP16"`, "quit\r", "",
		}},
		"a background job outlives its statement and Ctrl-C": {steps: []string{
			"job = stress.burn('1m', background = True)\r", "", "print('y' * 3)\rwhile True: pass\r", "yyy", "", "while", "\x03", "interrupted",
			"[(r.ok, round(r.seconds)) for r in job.wait()]\r", "[(True, 60), (True, 60)]", "\x04", "",
		}},
		"SIGTERM at the prompt": {signal: syscall.SIGTERM, status: 143},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "gpush", "--sim=h100x2")
			cmd.Env = []string{"HOME=" + t.TempDir()}
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
			if err != nil {
				t.Fatal(err)
			}
			defer terminal.Close()
			var screen []byte
			for steps := append([]string{"", "gpush> "}, c.steps...); len(steps) > 0; steps = steps[2:] {
				if _, err := terminal.WriteString(steps[0]); err != nil {
					t.Fatal(err)
				}
				for buf := make([]byte, 4096); !bytes.Contains(screen, []byte(steps[1])); {
					n, err := terminal.Read(buf)
					if screen = append(screen, buf[:n]...); err != nil {
						t.Fatalf("no %q in %q", steps[1], screen)
					}
				}
				_, screen, _ = bytes.Cut(screen, []byte(steps[1]))
			}
			if c.signal != nil {
				_ = cmd.Process.Signal(c.signal)
			}
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != c.status {
				t.Errorf("got %v, want status %d", cmd.ProcessState, c.status)
			}
			if mode, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err != nil || mode.Lflag&unix.ECHO == 0 {
				t.Errorf("the terminal was left raw (%v)", err)
			}
		})
	}
}
