package compare

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"gpush/internal/report"
)

// BenchmarkFleet compares copies of a default eight-GPU burn-in, each with its
// own host and cards, and renders every view. Run it with -benchtime=1x.
func BenchmarkFleet(b *testing.B) {
	path := filepath.Join(b.TempDir(), "burnin.json")
	if out, err := exec.Command("go", "run", "gpush/cmd/gpush", "--sim", "burnin", "--report", path).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	r, err := report.Open(path)
	if err != nil {
		b.Fatal(err)
	}
	r.Host.Name, r.Simulated = "HOST", false
	for i := range r.GPUs {
		r.GPUs[i].UUID += "HOST"
	}
	data, err := r.JSON()
	if err != nil {
		b.Fatal(err)
	}
	dir, written := b.TempDir(), 0
	for _, n := range []int{1000, 2500, 5000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for ; written < n; written++ {
				host := fmt.Sprint("node", written)
				if err := os.WriteFile(filepath.Join(dir, host+".json"), bytes.ReplaceAll(data, []byte("HOST"), []byte(host)), 0o644); err != nil {
					b.Fatal(err)
				}
			}
			b.SetBytes(int64(n * len(data)))
			before, _ := usage(b)
			for b.Loop() {
				f := Files([]string{dir})
				if _, err := f.html(); err != nil || len(f.Nodes) != n || f.Text() == "" {
					b.Fatal(f.Reason, err)
				}
			}
			cpu, peakMB := usage(b)
			b.ReportMetric((cpu-before)/float64(b.N), "cpu-s/op")
			b.ReportMetric(peakMB, "peak-MB")
		})
	}
}

func usage(b *testing.B) (cpuS, peakMB float64) {
	var u syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &u); err != nil {
		b.Fatal(err)
	}
	return float64(u.Utime.Nano()+u.Stime.Nano()) / 1e9, float64(u.Maxrss) * 1024 / 1e6
}
