package cudart

// #include "shim.h"
import "C"

import (
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

func (c *context) MemInfo() (free, total uint64, err error) {
	var f, t C.size_t
	status := C.go_cuMemGetInfo_v2(c.scope, &f, &t)
	return uint64(f), uint64(t), c.check("cuMemGetInfo", status)
}

func (c *context) Alloc(size uint64) (Ptr, error) {
	var p C.cu_ptr
	status := C.go_cuMemAlloc_v2(c.scope, &p, C.size_t(size))
	return Ptr(p), c.check("cuMemAlloc", status)
}

func (c *context) Free(p Ptr) error {
	return c.check("cuMemFree", C.go_cuMemFree_v2(c.scope, C.cu_ptr(p)))
}

func (c *context) AllocHost(size uint64, pinned bool) (Ptr, error) {
	block := hostBlock{pinned: pinned, owner: c}
	if pinned {
		var p unsafe.Pointer
		status := C.go_cuMemHostAlloc(c.scope, &p, C.size_t(size), C.CU_MEMHOSTALLOC_PORTABLE|C.CU_MEMHOSTALLOC_DEVICEMAP)
		if err := c.check("cuMemHostAlloc", status); err != nil {
			return 0, err
		}
		block.bytes = unsafe.Slice((*byte)(p), size)
	} else {
		var err error
		if block.bytes, err = unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS); err != nil {
			return 0, &Error{Call: "mmap", Code: OutOfMemory, Text: err.Error()}
		}
	}
	c.host.add(block)
	return block.start(), nil
}

func (c *context) FreeHost(p Ptr) error {
	blocks := c.host.remove(func(b hostBlock) bool { return b.start() == p })
	switch {
	case len(blocks) == 0:
		return &Error{Call: "cuMemFreeHost", Code: InvalidValue, Text: "not a host allocation"}
	case blocks[0].pinned:
		return c.check("cuMemFreeHost", C.go_cuMemFreeHost(c.scope, unsafe.Pointer(unsafe.SliceData(blocks[0].bytes))))
	}
	return unix.Munmap(blocks[0].bytes)
}

func (c *context) Write(dst Ptr, src []byte) error {
	if len(src) == 0 {
		return nil
	}
	if found, err := c.host.access(dst, len(src), func(b []byte) { copy(b, src) }); found {
		return err
	}
	if err := c.check("cuMemcpyHtoD", C.go_cuMemcpyHtoD_v2(c.scope, C.cu_ptr(dst), unsafe.Pointer(&src[0]), C.size_t(len(src)))); err != nil {
		return err
	}
	// A copy from pageable memory returns once it is staged.
	return c.syncLegacy()
}

func (c *context) Read(dst []byte, src Ptr) error {
	if len(dst) == 0 {
		return nil
	}
	if found, err := c.host.access(src, len(dst), func(b []byte) { copy(dst, b) }); found {
		return err
	}
	return c.check("cuMemcpyDtoH", C.go_cuMemcpyDtoH_v2(c.scope, unsafe.Pointer(&dst[0]), C.cu_ptr(src), C.size_t(len(dst))))
}

// syncLegacy waits for the default stream, which does not wait for any Stream.
func (c *context) syncLegacy() error {
	return c.check("cuStreamSynchronize", C.go_cuStreamSynchronize(c.scope, nil))
}

type hostBlock struct {
	bytes  []byte
	pinned bool
	owner  *context
}

func (b hostBlock) start() Ptr { return Ptr(uintptr(unsafe.Pointer(unsafe.SliceData(b.bytes)))) }

// hostBlocks are the host allocations of all contexts. Reading and writing them
// needs no driver call.
type hostBlocks struct {
	mu     sync.RWMutex
	blocks []hostBlock
}

func (h *hostBlocks) add(b hostBlock) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.blocks = append(h.blocks, b)
}

func (h *hostBlocks) remove(match func(hostBlock) bool) (removed []hostBlock) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.blocks = slices.DeleteFunc(h.blocks, func(b hostBlock) bool {
		if match(b) {
			removed = append(removed, b)
			return true
		}
		return false
	})
	return removed
}

// dropOwnedBy forgets the blocks of a context about to be reset, which frees the pinned ones.
func (h *hostBlocks) dropOwnedBy(c *context) {
	for _, b := range h.remove(func(b hostBlock) bool { return b.owner.device.handle == c.device.handle }) {
		if !b.pinned {
			_ = unix.Munmap(b.bytes) // fails only for a slice that Mmap did not return
		}
	}
}

// access hands use the size bytes at p, if p is host memory.
func (h *hostBlocks) access(p Ptr, size int, use func([]byte)) (found bool, err error) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, b := range h.blocks {
		if offset := uint64(p - b.start()); offset < uint64(len(b.bytes)) {
			if size > len(b.bytes[offset:]) {
				return true, &Error{Call: "memcpy", Code: InvalidValue, Text: "past the end of the host allocation"}
			}
			use(b.bytes[offset:][:size])
			return true, nil
		}
	}
	return false, nil
}
