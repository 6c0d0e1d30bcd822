package cudart

// #include "shim.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// toolkit is the optional libraries, each loaded at first use.
type toolkit struct {
	runtime, blas, solver, rtc, nccl func() (*library, error)
}

// A library is one loaded part of the toolkit.
type library struct {
	name     string
	dir      string // empty if it was on the loader's path
	major    int    // of the CUDA release that it came with
	scope    C.scope
	statuses map[C.uint]status
}

// A status is one of a library's own results.
type status struct {
	code Code
	text string
}

// newToolkit prefers the newest libraries that a driver of the given version can run.
func newToolkit(driverVersion int) *toolkit {
	releases := []int{13, 12, 11}
	if at := slices.IndexFunc(releases, func(major int) bool { return major <= driverVersion/1000 }); at > 0 {
		releases = slices.Concat(releases[at:], releases[:at])
	}
	once := func(name string, statuses map[C.uint]status, files ...string) func() (*library, error) {
		return sync.OnceValues(func() (*library, error) { return findLibrary(name, statuses, releases, files) })
	}
	return &toolkit{
		runtime: once("the CUDA runtime", nil, "cudart"),
		blas:    once("cuBLAS", blasStatuses(), "cublasLt", "cublas"),
		solver:  once("cuSOLVER", solverStatuses(), "nvJitLink", "cublasLt", "cublas", "cusparse", "cusolver"),
		rtc:     once("NVRTC", rtcStatuses(), "nvrtc"),
		nccl:    once("NCCL", ncclStatuses(), "nccl"),
	}
}

// soname is the file name that a library has in a CUDA release.
func soname(file string, release int) string {
	version := fmt.Sprint(release)
	switch {
	case file == "cudart" && release == 11:
		version = "11.0"
	case file == "nvrtc" && release == 11:
		version = "11.2"
	case file == "nccl":
		version = "2"
	case file == "cusolver":
		version = fmt.Sprint(max(release-1, 11))
	case file == "cusparse":
		version = fmt.Sprint(min(release, 12))
	}
	return "lib" + file + ".so." + version
}

// findLibrary loads the last of files. The others are what it depends on: pip
// spreads them over folders that the loader does not search.
func findLibrary(name string, statuses map[C.uint]status, releases []int, files []string) (*library, error) {
	needs, file := files[:len(files)-1], files[len(files)-1]
	dirs := libraryDirs()
	var broken error
	for _, release := range releases {
		found := &library{name: name, major: release, statuses: statuses}
		var err error
		if found.scope, err = dlopen(soname(file, release)); err == nil {
			return found, nil
		}
		for _, path := range existing(dirs, soname(file, release)) {
			found.dir = filepath.Dir(path)
			near := append([]string{found.dir}, glob(found.dir, "..", "..", "*", "lib")...)
			for _, need := range needs {
				if paths := existing(near, soname(need, release)); len(paths) > 0 {
					_, _ = dlopen(paths[0]) // if it matters, the next call says so
				}
			}
			if found.scope, err = dlopen(path); err == nil {
				return found, nil
			}
			broken = cmp.Or(broken, err)
		}
	}
	if broken != nil {
		return nil, &MissingLibraryError{Library: name, Detail: broken.Error()}
	}
	return nil, &MissingLibraryError{Library: name, Detail: fmt.Sprintf(
		"no lib%s.so of CUDA 11, 12 or 13 is on the loader's path, under CUDA_HOME or /usr/local/cuda, or in a pip nvidia package", file)}
}

// libraryDirs lists the folders, beyond the loader's, where toolkit libraries are installed.
func libraryDirs() []string {
	var dirs []string
	for _, root := range slices.Concat(environment("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"), glob("/usr/local/cuda*")) {
		dirs = append(dirs, filepath.Join(root, "lib64"), filepath.Join(root, "lib"))
	}
	// A Python's packages lie beside the bin folder that is on PATH.
	prefixes := environment("VIRTUAL_ENV", "CONDA_PREFIX")
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(bin) {
			prefixes = append(prefixes, filepath.Dir(filepath.Clean(bin)))
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		prefixes = append(prefixes, filepath.Join(home, ".local"))
	}
	for _, prefix := range append(prefixes, "/usr/local", "/usr") {
		dirs = append(dirs, glob(prefix, "lib*", "python3*", "*-packages", "nvidia", "*", "lib")...)
	}
	return dirs
}

func environment(names ...string) (values []string) {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func glob(parts ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(parts...)) // a malformed pattern matches nothing
	return paths
}

func existing(dirs []string, file string) (paths []string) {
	for _, dir := range dirs {
		path := filepath.Join(dir, file)
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// check turns the status of a library call into an error.
func (l *library) check(call string, result C.uint) error {
	switch {
	case result == 0:
		return nil
	case result == C.NO_SYMBOL:
		return missingSymbol(call, l.name)
	case result&C.NO_CONTEXT != 0:
		return &Error{Call: call, Code: Code(result &^ C.NO_CONTEXT), Text: "the context cannot be used"}
	}
	s := cmp.Or(l.statuses[result], status{Unknown, "failed"})
	return &Error{Call: call, Code: s.code, Text: fmt.Sprintf("%s, %s status %d", s.text, l.name, result)}
}

// A session is a library at work on a stream.
type session struct {
	library *library
	stream  *stream
	scope   C.scope
}

func (c *context) newSession(load func() (*library, error), on Stream) (session, error) {
	l, err := load()
	if err != nil {
		return session{}, err
	}
	s, ok := on.(*stream)
	if !ok {
		return session{}, foreign(l.name, "stream")
	}
	scope := c.scope
	scope.library = l.scope.library
	return session{l, s, scope}, nil
}

func (s session) check(call string, result C.uint) error {
	return s.stream.explain(call, s.library.tooNew(s.stream.version, s.library.check(call, result)))
}

// tooNew adds the likely cause to an error of a library that the driver is too old for.
func (l *library) tooNew(driverVersion int, err error) error {
	if err == nil || l.major <= driverVersion/1000 {
		return err
	}
	return fmt.Errorf("%w; this %s is from CUDA %d and the driver supports only CUDA %s: upgrade the driver or install an older %[2]s",
		err, l.name, l.major, FormatVersion(driverVersion))
}

// FormatVersion writes a CUDA version such as 12090 as "12.9".
func FormatVersion(v int) string { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }

func (d *driver) Toolkit() ToolkitVersions {
	var versions ToolkitVersions
	var v, minor C.int
	if l, err := d.toolkit.runtime(); err == nil && C.go_cudaRuntimeGetVersion(l.scope, &v) == 0 {
		versions.Runtime = FormatVersion(int(v))
	}
	if l, err := d.toolkit.rtc(); err == nil && C.go_nvrtcVersion(l.scope, &v, &minor) == 0 {
		versions.NVRTC = fmt.Sprintf("%d.%d", v, minor)
	}
	if l, err := d.toolkit.blas(); err == nil {
		versions.CuBLAS = dotted(func(part C.uint, v *C.int) C.uint { return C.go_cublasGetProperty(l.scope, part, v) })
	}
	if l, err := d.toolkit.solver(); err == nil {
		versions.CuSOLVER = dotted(func(part C.uint, v *C.int) C.uint { return C.go_cusolverGetProperty(l.scope, part, v) })
	}
	return versions
}

func dotted(get func(part C.uint, v *C.int) C.uint) string {
	var parts []string
	for _, part := range []C.uint{C.MAJOR_VERSION, C.MINOR_VERSION, C.PATCH_LEVEL} {
		var v C.int
		if get(part, &v) != 0 {
			return ""
		}
		parts = append(parts, fmt.Sprint(v))
	}
	return strings.Join(parts, ".")
}
