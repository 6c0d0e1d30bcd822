package builtins_test

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"gpush/builtins"
	"gpush/builtins/internal/bind"
	"gpush/cudart"
	"gpush/host"
	"gpush/internal/base/clock"
	stub "gpush/internal/machine/stubs/cuda"
	"gpush/internal/machine/telemetry"
	"gpush/internal/node"
	"gpush/internal/result/event"
	"gpush/internal/script/shell"
)

//go:embed testdata/device
var deviceScripts embed.FS

// A console runs scripts one after another in one Env, as the REPL does.
type console struct {
	*builtins.Env
	out     io.Writer
	onPrint func(text string) // if set, sees what the scripts print

	mu       sync.Mutex
	findings []event.Check // the checks whose status is a finding
}

func newConsole(t testing.TB, hw node.Hardware, out io.Writer) *console {
	c := &console{out: out}
	c.Env = builtins.NewEnv(t.Context(), builtins.Config{
		Clock:     hw.Clock,
		Sink:      c,
		Stdout:    c,
		LookupEnv: hw.LookupEnv,
		Node:      node.New(hw, c, nil),
		Extra:     []builtins.Module{builtins.AssertModule()},
	})
	t.Cleanup(c.Close)
	return c
}

func (c *console) Write(text []byte) (int, error) {
	if c.onPrint != nil {
		c.onPrint(string(text))
	}
	return c.out.Write(text)
}

func (c *console) Emit(e event.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.Check != nil && e.Check.Status.IsFinding() {
		c.findings = append(c.findings, *e.Check)
	}
}

func (c *console) exec(ctx context.Context, name, text string) error {
	src, err := shell.Read(name, strings.NewReader(text))
	if err != nil {
		return err
	}
	return shell.Run(ctx, c.Env, src)
}

// must runs a script, and stops the test if it fails.
func (c *console) must(t testing.TB, text string) {
	t.Helper()
	if err := c.exec(t.Context(), "test.star", text); err != nil {
		t.Fatal(shell.Explain(err))
	}
}

// runChunks runs each part of a file, between lines of "---", as a subtest.
// It adds to seen the full name of every builtin that the file calls.
func runChunks(t *testing.T, name string, hardware func(testing.TB) node.Hardware, seen map[string]bool) {
	text, err := deviceScripts.ReadFile("testdata/device/" + name)
	if err != nil {
		t.Fatal(err)
	}
	const separator = "\n---\n"
	linesBefore := 0
	for chunk := range strings.SplitSeq(string(text), separator) {
		t.Run(fmt.Sprint(name, ":", linesBefore+1), func(t *testing.T) {
			c := newConsole(t, hardware(t), t.Output())
			called := map[string]bool{}
			bind.Trace(c.Catalog, func(d *builtins.Decl) { called[d.FullName()] = true })
			// The blank lines give an error the line number that it has in the file.
			err := c.exec(t.Context(), name, strings.Repeat("\n", linesBefore)+chunk)
			if err != nil || len(c.findings) > 0 {
				t.Error(err, c.findings)
			}
			maps.Copy(seen, called)

			// A CUDA context lasts as long as the process, so the next part would find the GPU in use.
			// An error is of no interest: a replayed log, for one, has no GPUs to list.
			_ = c.exec(t.Context(), name, "for d in gpu.devices(): d.reset_context()")
		})
		linesBefore += strings.Count(chunk, "\n") + strings.Count(separator, "\n")
	}
}

// stubHardware has two GPUs of the stub driver, behind the real binding.
func stubHardware(t testing.TB) node.Hardware {
	t.Setenv("STUB_CUDA_GPUS", "2")
	path := stub.Build(t)
	return node.Hardware{
		Clock:     clock.Real{},
		Host:      host.NewMachine("/"),
		LookupEnv: func(string) (string, bool) { return "", false },
		NVML:      func() (telemetry.Library, error) { return stubNVML{}, nil },
		CUDA:      func() (cudart.Driver, error) { return cudart.OpenLibrary(path) },
	}
}

type stubNVML struct{}

func (stubNVML) Versions() telemetry.Versions           { return telemetry.Versions{Driver: "580.1"} }
func (stubNVML) Count() (int, error)                    { return 2, nil }
func (stubNVML) Device(i int) (telemetry.Device, error) { return stubGPU(i), nil }

// A stubGPU reports Xid 31 whenever it is asked. That is the error of a kernel that uses a bad address.
type stubGPU int

func (g stubGPU) Identity() (telemetry.Identity, error) {
	return telemetry.Identity{UUID: stub.UUID(int(g))}, nil
}
func (stubGPU) Sample() (telemetry.Sample, error)       { return telemetry.Sample{}, nil }
func (stubGPU) Health() (telemetry.Health, error)       { return telemetry.Health{}, nil }
func (stubGPU) Activity() telemetry.Activity            { return telemetry.Activity{} }
func (stubGPU) Processes() ([]telemetry.Process, error) { return nil, nil }
func (stubGPU) Xids() ([]int, error)                    { return []int{31}, nil }
func (stubGPU) Link(telemetry.Device) (string, error)   { return "", nil }

const nothingPTX = `.version 7.0
.target sm_60
.address_size 64
.visible .entry nothing(.param .u64 p, .param .f32 x, .param .u32 n) { ret; }`

// preamble starts a script with a device dev, a buffer b and a kernel k that does nothing.
const preamble = `dev = gpu.device()
b = dev.alloc(4)
k = kernel.ptx("""` + nothingPTX + `""", "nothing")
`

func TestAFaultOfAUsersKernelIsNotTheGPUs(t *testing.T) {
	t.Setenv("STUB_CUDA_FAIL", "cuEventSynchronize,code=700")
	c := newConsole(t, stubHardware(t), t.Output())
	err := c.exec(t.Context(), "test.star", preamble+"k.launch(1, 1, [b, 0, 0])")
	const want = "test.star:7:9: Kernel.launch: GPU 0: your kernel has faulted: cuEventSynchronize: an illegal"
	if !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %s", err, want)
	}
	c.must(t, `
assert.fails(lambda: gpu.device(1).alloc(4), "need a restart of gpush; stress and bench still work")
assert.fails(gpu.device().reset_context, "restart")
assert.eq([x.ours for x in gpu.device(0).health().xids + gpu.device(1).health().xids], [True, False])
assert.eq([gpu.device(1).props.major, gpu.functional()], [9, False])`)
	if len(c.findings) > 0 || errors.Is(err, node.ErrUntestable) {
		t.Errorf("the GPU is blamed: %v", c.findings)
	}
}

func TestXidsAreExcusedOnlyWhileAUsersKernelRuns(t *testing.T) {
	newConsole(t, stubHardware(t), t.Output()).must(t, preamble+`
k.launch(1, 1, [b, 0, 0], wait = False)
assert.eq([x.ours for x in dev.health().xids], [True])
dev.sync()
assert.eq([x.ours for x in dev.health().xids], [True, False])`)
}

func TestFaultsThatAreTheGPUs(t *testing.T) {
	for _, test := range []struct{ fail, script, check string }{
		{
			fail:   "cuMemcpyDtoH,code=719", // The user's kernel has ended by then.
			script: preamble + "k.launch(1, 1, [b, 0, 0])\nattempt(b.read)",
			check:  "gpu.fault",
		},
		{
			fail:   "cuEventSynchronize,code=214", // No kernel can cause an ECC error.
			script: preamble + "attempt(k.launch, 1, 1, [b, 0, 0])",
			check:  "gpu.fault",
		},
		{
			fail:   "", // The stub computes nothing, so the results are wrong without an injected failure.
			script: "r = kernel.unrolled().run()\nassert.eq([r.verified, r.tflops], [False, None])",
			check:  "unrolled.results",
		},
	} {
		t.Setenv("STUB_CUDA_FAIL", test.fail)
		c := newConsole(t, stubHardware(t), t.Output())
		c.must(t, test.script)
		if len(c.findings) != 1 || c.findings[0].Name != test.check || c.findings[0].Status != event.Fail {
			t.Errorf("%s: got %v, want a failed %s", test.fail, c.findings, test.check)
		}
	}
}

func TestFunctionalGivesTheRemedy(t *testing.T) {
	for fail, want := range map[string]string{
		"cuInit,code=802":                        "Fabric Manager",
		"cuDevicePrimaryCtxRetain,code=46,gpu=1": "GPU 1: cuDevicePrimaryCtxRetain",
	} {
		t.Setenv("STUB_CUDA_FAIL", fail)
		var out strings.Builder
		c := newConsole(t, stubHardware(t), &out)
		c.must(t, "assert.eq([gpu.available(), gpu.functional(), gpu.versions().driver], [True, False, '580.1'])")
		if !strings.Contains(out.String(), want) {
			t.Errorf("%s: printed %q, want %q", fail, &out, want)
		}
	}
}

// interrupt runs setup and then a statement that would never end. The interrupt
// is timed from the end of setup, so that a slow machine does not get it too early.
func interrupt(t *testing.T, c *console, setup, endless string) {
	t.Helper()
	const mark = "the setup is done"
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c.onPrint = func(text string) {
		if strings.Contains(text, mark) {
			time.AfterFunc(300*time.Millisecond, cancel)
		}
	}
	script := fmt.Sprintf("%s\nprint(%q)\n%s", setup, mark, endless)
	if err := c.exec(ctx, "test.star", script); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want an interrupt", err)
	}
}

func TestAnInterruptEndsAWait(t *testing.T) {
	t.Setenv("STUB_CUDA_HANG", "cuEventSynchronize")
	// A real driver's launch blocks when its queue is full, so the loop must wait before that.
	t.Setenv("STUB_CUDA_FAIL", "cuLaunchKernel,after=512")
	looping := newConsole(t, stubHardware(t), t.Output())
	interrupt(t, looping, preamble, "while True: k.launch(1, 1, [b, 0, 0], wait = False)")

	// The first launch loads the kernel, so that only the wait is left to interrupt.
	c := newConsole(t, stubHardware(t), t.Output())
	interrupt(t, c, preamble+"k.launch(1, 1, [b, 0, 0], wait = False)", "k.launch(1, 1, [b, 0, 0])")
	interrupt(t, c, "", "gpu.device().sync()")
	c.must(t, "assert.eq(gpu.device().attribute('warp_size'), 32)")
}

// launchLoops returns two loops of n launches each: bare launches from Go, and script from Starlark.
func launchLoops(t testing.TB, hw node.Hardware) (bare, script func(n int)) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	c := newConsole(t, hw, t.Output())
	gpus, err := c.Node.GPUs(t.Context())
	check(err)
	device, err := gpus[0].CUDA(t.Context())
	check(err)
	cuda, err := device.Open()
	check(err)
	module, err := cuda.Load(nothingPTX)
	check(err)
	function, err := module.Function("nothing", 0)
	check(err)
	stream, err := cuda.NewStream(false)
	check(err)
	launch := cudart.Launch{
		Function: function,
		Grid:     cudart.Dim{X: 1},
		Block:    cudart.Dim{X: 32},
		Params:   make([]byte, 16),
	}
	bare = func(n int) {
		for range n {
			check(stream.Launch(launch))
		}
		check(stream.Sync())
	}
	const loop = `
for i in range(%d):
    k.launch(1, 32, [b, 2.0, i], wait = False)
dev.sync()`
	script = func(n int) { c.must(t, preamble+fmt.Sprintf(loop, n)) }
	return bare, script
}

// BenchmarkLaunch runs on a GPU if there is one. On the stub, whose launch costs
// nothing, the difference is what Starlark adds.
func BenchmarkLaunch(b *testing.B) {
	hardware := realHardware
	if _, err := cudart.Open(); err != nil {
		hardware = stubHardware
	}
	bare, script := launchLoops(b, hardware(b))
	b.Run("go", func(b *testing.B) { bare(b.N) })
	b.Run("starlark", func(b *testing.B) { script(b.N) })
}
