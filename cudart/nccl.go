package cudart

/*
#include "shim.h"

static unsigned all_reduce(scope in, cu_ptr dst, cu_ptr src, size_t count, nccl_comm comm, cu_stream stream) {
	return go_ncclAllReduce(in, (void *)src, (void *)dst, count, ncclFloat32, ncclSum, comm, stream);
}

static const char *last_error(scope in) {
	const table *library = (const table *)in.library;
	return library->ncclGetLastError ? library->ncclGetLastError(NULL) : "";
}
*/
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

func ncclStatuses() map[C.uint]status {
	return map[C.uint]status{
		C.ncclUnhandledCudaError: {Unknown, "a CUDA call failed"},
		C.ncclSystemError:        {Unknown, "a system call or the network failed"},
		C.ncclInternalError:      {Unknown, "an internal error"},
		C.ncclInvalidArgument:    {InvalidValue, "invalid argument"},
		C.ncclInvalidUsage:       {InvalidValue, "invalid usage"},
		C.ncclRemoteError:        {Unknown, "another rank has gone, or the network failed"},
	}
}

type comm struct {
	session
	handle C.nccl_comm
}

func (c *context) NewCommID() (id CommID, err error) {
	l, err := c.toolkit.nccl()
	if err != nil {
		return id, err
	}
	scope := c.scope
	scope.library = l.scope.library
	err = l.check("ncclGetUniqueId", C.go_ncclGetUniqueId(scope, (*C.nccl_id)(unsafe.Pointer(&id))))
	return id, withLastError(l, err)
}

// withLastError adds NCCL's own words, which say more than its status.
func withLastError(l *library, err error) error {
	if err == nil {
		return nil
	}
	if words := strings.TrimSpace(C.GoString(C.last_error(l.scope))); words != "" {
		return fmt.Errorf("%w: %s", err, words)
	}
	return err
}

func (c *context) NewComm(on Stream, id CommID, rank, ranks int) (Comm, error) {
	s, err := c.newSession(c.toolkit.nccl, on)
	if err != nil {
		return nil, err
	}
	handle := new(C.nccl_comm)
	if err := s.check("ncclCommInitRank", C.go_ncclCommInitRank(s.scope, handle, C.int(ranks), *(*C.nccl_id)(unsafe.Pointer(&id)), C.int(rank))); err != nil {
		return nil, withLastError(s.library, err)
	}
	return &comm{s, *handle}, nil
}

func (c *comm) AllReduce(dst, src Ptr, count uint64) error {
	return withLastError(c.library, c.check("ncclAllReduce", C.all_reduce(c.scope, C.cu_ptr(dst), C.cu_ptr(src), C.size_t(count), c.handle, c.stream.handle)))
}

func (c *comm) Version() string {
	var v C.int
	switch {
	case C.go_ncclGetVersion(c.scope, &v) != 0:
		return ""
	case v < 10000: // before 2.9
		return fmt.Sprintf("%d.%d.%d", v/1000, v/100%10, v%100)
	}
	return fmt.Sprintf("%d.%d.%d", v/10000, v/100%100, v%100)
}

func (c *comm) Close() error {
	return c.check("ncclCommDestroy", C.go_ncclCommDestroy(c.scope, c.handle))
}
