package cudart

/*
#include "shim.h"

static unsigned load(scope in, cu_module *module, const char *image, char *log, size_t size) {
	unsigned options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
	void *values[] = {log, (void *)size};
	return go_cuModuleLoadDataEx(in, module, image, 2, options, values);
}
*/
import "C"

import "strings"

type module struct {
	context *context
	handle  C.cu_module
	source  string
}

func (c *context) Load(ptx string) (Module, error) {
	var handle C.cu_module
	log := make([]C.char, 16<<10)
	if err := c.check("cuModuleLoadDataEx", C.load(c.scope, &handle, cString(ptx), &log[0], C.size_t(len(log)-1))); err != nil {
		return nil, withLog(err, strings.TrimSpace(C.GoString(&log[0])))
	}
	return &module{context: c, handle: handle, source: ptx}, nil
}

func (m *module) Unload() error {
	return m.context.check("cuModuleUnload", C.go_cuModuleUnload(m.context.scope, m.handle))
}

type function struct {
	name   string
	handle C.cu_function
	params int // bytes of arguments, or -1 if the module is machine code
}

func (f *function) Name() string { return f.name }

func (m *module) Function(name string, shared int) (Function, error) {
	c := m.context
	var handle C.cu_function
	if err := c.check("cuModuleGetFunction "+name, C.go_cuModuleGetFunction(c.scope, &handle, m.handle, cString(name))); err != nil {
		return nil, err
	}
	// The allowance belongs to the kernel, not to this handle, so it is only ever raised.
	const allowance = C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
	var allowed C.int
	if err := c.check("cuFuncGetAttribute", C.go_cuFuncGetAttribute(c.scope, &allowed, allowance, handle)); err != nil {
		return nil, err
	}
	if shared > int(allowed) {
		if err := c.check("cuFuncSetAttribute", C.go_cuFuncSetAttribute(c.scope, handle, allowance, C.int(shared))); err != nil {
			return nil, err
		}
	}
	f := &function{name: name, handle: handle, params: -1}
	if entry, err := FindEntry(m.source, name); err == nil {
		f.params = entry.Size
	}
	return f, nil
}
