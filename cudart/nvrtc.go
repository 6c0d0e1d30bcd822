package cudart

// #include "shim.h"
import "C"

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

func rtcStatuses() map[C.uint]status {
	return map[C.uint]status{
		C.NVRTC_ERROR_OUT_OF_MEMORY:             {OutOfMemory, "out of memory"},
		C.NVRTC_ERROR_INVALID_INPUT:             {InvalidValue, "invalid input"},
		C.NVRTC_ERROR_INVALID_OPTION:            {InvalidValue, "invalid option"},
		C.NVRTC_ERROR_COMPILATION:               {InvalidSource, "the source does not compile"},
		C.NVRTC_ERROR_BUILTIN_OPERATION_FAILURE: {NotFound, "libnvrtc-builtins could not be loaded"},
	}
}

func (c *context) Compile(source Source) (Program, error) {
	rtc, err := c.toolkit.rtc()
	if err != nil {
		return Program{}, err
	}
	major, err := c.device.Attribute(ComputeCapabilityMajor)
	if err != nil {
		return Program{}, err
	}
	minor, err := c.device.Attribute(ComputeCapabilityMinor)
	if err != nil {
		return Program{}, err
	}
	if rtc.major > c.version/1000 {
		return Program{}, rtc.tooNew(c.version, &Error{Call: "nvrtcCompileProgram", Code: UnsupportedPTXVersion, Text: "the driver could not load the result"})
	}
	return compile(rtc, source, 10*major+minor)
}

// compile gives machine code where NVRTC knows the GPU, since a driver refuses PTX
// from a later minor release than its own. A newer GPU gets PTX.
func compile(rtc *library, source Source, capability int) (Program, error) {
	arch, err := architecture(rtc, capability)
	if err != nil {
		return Program{}, err
	}
	options := []string{"--gpu-architecture=" + arch, "--std=c++17"}
	for _, define := range source.Defines {
		options = append(options, "-D"+define)
	}
	for _, dir := range includeDirs(rtc) {
		options = append(options, "-I"+dir)
	}
	// NVRTC opens this by name, which fails in a folder that the loader does not search.
	if rtc.dir != "" {
		for _, path := range glob(rtc.dir, fmt.Sprintf("libnvrtc-builtins.so.%d.*", rtc.major)) {
			_, _ = dlopen(path) // if it matters, the compiler says so
		}
	}

	var p C.rtc_program
	if err := rtc.check("nvrtcCreateProgram", C.go_nvrtcCreateProgram(rtc.scope, &p, cString(source.Text), cString("kernel.cu"), 0, nil, nil)); err != nil {
		return Program{}, err
	}
	defer C.go_nvrtcDestroyProgram(rtc.scope, &p)
	if err := rtc.check("nvrtcAddNameExpression", C.go_nvrtcAddNameExpression(rtc.scope, p, cString(source.Kernel))); err != nil {
		return Program{}, err
	}
	argv := make([]*C.char, len(options))
	for i, option := range options {
		argv[i] = C.CString(option)
		defer C.free(unsafe.Pointer(argv[i]))
	}
	if err := rtc.check("nvrtcCompileProgram", C.go_nvrtcCompileProgram(rtc.scope, p, C.int(len(argv)), &argv[0])); err != nil {
		log, _ := output(rtc, "nvrtcGetProgramLog",
			func(n *C.size_t) C.uint { return C.go_nvrtcGetProgramLogSize(rtc.scope, p, n) },
			func(out *C.char) C.uint { return C.go_nvrtcGetProgramLog(rtc.scope, p, out) })
		return Program{}, withLog(err, strings.TrimRight(log, "\x00\n "))
	}
	return collect(rtc, p, source.Kernel, strings.HasPrefix(arch, "sm_"))
}

func collect(rtc *library, p C.rtc_program, kernel string, machineCode bool) (Program, error) {
	var lowered *C.char
	if err := rtc.check("nvrtcGetLoweredName", C.go_nvrtcGetLoweredName(rtc.scope, p, cString(kernel), &lowered)); err != nil {
		return Program{}, err
	}
	ptx, err := output(rtc, "nvrtcGetPTX",
		func(n *C.size_t) C.uint { return C.go_nvrtcGetPTXSize(rtc.scope, p, n) },
		func(out *C.char) C.uint { return C.go_nvrtcGetPTX(rtc.scope, p, out) })
	ptx = strings.TrimRight(ptx, "\x00")
	program := Program{Kernel: C.GoString(lowered), PTX: ptx, Image: ptx}
	if err == nil && machineCode {
		program.Image, err = output(rtc, "nvrtcGetCUBIN",
			func(n *C.size_t) C.uint { return C.go_nvrtcGetCUBINSize(rtc.scope, p, n) },
			func(out *C.char) C.uint { return C.go_nvrtcGetCUBIN(rtc.scope, p, out) })
	}
	return program, err
}

func output(rtc *library, call string, size func(*C.size_t) C.uint, read func(*C.char) C.uint) (string, error) {
	var n C.size_t
	if err := rtc.check(call, size(&n)); err != nil {
		return "", err
	}
	out := make([]byte, n+1)
	err := rtc.check(call, read((*C.char)(unsafe.Pointer(&out[0]))))
	return string(out[:n]), err
}

func architecture(rtc *library, capability int) (string, error) {
	var count C.int
	if err := rtc.check("nvrtcGetNumSupportedArchs", C.go_nvrtcGetNumSupportedArchs(rtc.scope, &count)); err != nil {
		return "", err
	}
	known := make([]C.int, count)
	if err := rtc.check("nvrtcGetSupportedArchs", C.go_nvrtcGetSupportedArchs(rtc.scope, unsafe.SliceData(known))); err != nil {
		return "", err
	}
	switch at, exact := slices.BinarySearch(known, C.int(capability)); {
	case exact:
		return fmt.Sprintf("sm_%d", capability), nil
	case at > 0:
		return fmt.Sprintf("compute_%d", known[at-1]), nil
	}
	return "", &Error{Call: "nvrtcCompileProgram", Code: NotSupported,
		Text: fmt.Sprintf("this NVRTC has dropped compute capability %d.%d; install an older one", capability/10, capability%10)}
}

// includeDirs finds the toolkit's headers, such as cuda_fp16.h, where they are installed.
func includeDirs(rtc *library) (dirs []string) {
	near := libraryDirs()
	if rtc.dir != "" {
		near = slices.Insert(near, 0, rtc.dir, filepath.Join(rtc.dir, "..", "..", "cuda_runtime", "lib"))
	}
	for _, lib := range near {
		root := filepath.Dir(lib)
		candidates := append(glob(root, "targets", "*", "include"), filepath.Join(root, "include"))
		if found := existing(candidates, "cuda_fp16.h"); len(found) > 0 {
			include := filepath.Dir(found[0])
			return append([]string{include}, glob(include, "cccl")...)
		}
	}
	return nil
}
