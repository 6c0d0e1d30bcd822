package cudart

/*
#include "shim.h"

static unsigned lu_size(scope in, solver_handle h, int wide, int n, cu_ptr a, int *elements) {
	return wide ? go_cusolverDnDgetrf_bufferSize(in, h, n, n, (double *)a, n, elements)
		: go_cusolverDnSgetrf_bufferSize(in, h, n, n, (float *)a, n, elements);
}

static unsigned lu_factor(scope in, solver_handle h, int wide, int n, cu_ptr a, cu_ptr work, cu_ptr pivots, cu_ptr info) {
	return wide ? go_cusolverDnDgetrf(in, h, n, n, (double *)a, n, (double *)work, (int *)pivots, (int *)info)
		: go_cusolverDnSgetrf(in, h, n, n, (float *)a, n, (float *)work, (int *)pivots, (int *)info);
}

static unsigned lu_solve(scope in, solver_handle h, int wide, int n, int columns, cu_ptr a, cu_ptr pivots, cu_ptr b, cu_ptr info) {
	return wide ? go_cusolverDnDgetrs(in, h, CUBLAS_OP_N, n, columns, (double *)a, n, (int *)pivots, (double *)b, n, (int *)info)
		: go_cusolverDnSgetrs(in, h, CUBLAS_OP_N, n, columns, (float *)a, n, (int *)pivots, (float *)b, n, (int *)info);
}
*/
import "C"

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
)

func solverStatuses() map[C.uint]status {
	return map[C.uint]status{
		C.CUSOLVER_STATUS_NOT_INITIALIZED:  {NotInitialized, "the library could not start"},
		C.CUSOLVER_STATUS_ALLOC_FAILED:     {OutOfMemory, "out of memory"},
		C.CUSOLVER_STATUS_INVALID_VALUE:    {InvalidValue, "invalid argument"},
		C.CUSOLVER_STATUS_ARCH_MISMATCH:    {NotSupported, "not supported on this GPU"},
		C.CUSOLVER_STATUS_EXECUTION_FAILED: {Unknown, "a kernel could not be run"},
		C.CUSOLVER_STATUS_NOT_SUPPORTED:    {NotSupported, "not supported"},
	}
}

type solver struct {
	session
	mu     sync.Mutex
	handle C.solver_handle
}

func (c *context) NewSolver(on Stream) (Solver, error) {
	s, err := c.newSession(c.toolkit.solver, on)
	if err != nil {
		return nil, err
	}
	var handle C.solver_handle
	if err := s.check("cusolverDnCreate", C.go_cusolverDnCreate(s.scope, &handle)); err != nil {
		return nil, err
	}
	made := &solver{session: s, handle: handle}
	if err := s.check("cusolverDnSetStream", C.go_cusolverDnSetStream(s.scope, handle, s.stream.handle)); err != nil {
		return nil, errors.Join(err, made.Close())
	}
	return made, nil
}

func (s *solver) Close() error {
	return s.check("cusolverDnDestroy", C.go_cusolverDnDestroy(s.scope, s.handle))
}

func (s *solver) Solve(t DataType, n, columns int, a, b Ptr) (err error) {
	if t != FP32 && t != FP64 || min(n, columns) < 1 || max(n, columns) > math.MaxInt32/n {
		return &Error{Call: "cusolverDnGetrf", Code: InvalidValue, Text: "the matrices must be FP32 or FP64, with 1 to 2147483647 elements"}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var wide, elements C.int
	if t == FP64 {
		wide = 1
	}
	if err := s.check("cusolverDnGetrf_bufferSize", C.lu_size(s.scope, s.handle, wide, C.int(n), C.cu_ptr(a), &elements)); err != nil {
		return err
	}
	// One allocation holds the workspace, then the pivots, then the status word.
	workSize := (uint64(elements)*uint64(t.Size()) + 255) &^ 255
	work, err := s.stream.Alloc(workSize + 4*uint64(n) + 4)
	if err != nil {
		return err
	}
	defer func() {
		if freed := s.stream.Free(work); err == nil {
			err = freed
		}
	}()
	pivots := C.cu_ptr(work) + C.cu_ptr(workSize)
	info := pivots + 4*C.cu_ptr(n)
	if err := s.finish("cusolverDnGetrf", info, C.lu_factor(s.scope, s.handle, wide, C.int(n), C.cu_ptr(a), C.cu_ptr(work), pivots, info)); err != nil {
		return err
	}
	return s.finish("cusolverDnGetrs", info, C.lu_solve(s.scope, s.handle, wide, C.int(n), C.int(columns), C.cu_ptr(a), pivots, C.cu_ptr(b), info))
}

// finish waits for a step and reads the LAPACK status that it left on the device.
func (s *solver) finish(call string, info C.cu_ptr, result C.uint) error {
	if err := s.check(call, result); err != nil {
		return err
	}
	if err := s.stream.Sync(); err != nil {
		return err
	}
	word := make([]byte, 4)
	if err := s.stream.Read(word, Ptr(info)); err != nil {
		return err
	}
	switch code := int(int32(binary.LittleEndian.Uint32(word))); {
	case code > 0:
		return &SingularError{Pivot: code}
	case code < 0:
		return &Error{Call: call, Code: InvalidValue, Text: fmt.Sprintf("argument %d is invalid", -code)}
	}
	return nil
}
