# What holds only where kernels are really compiled and run.

SOURCE = """
#include <cuda_fp16.h>
struct Pair { float scale; int count; };
template <class T> __global__ void scale(T *x, Pair p, bool negate, long long add, double by) {
    extern __shared__ float staged[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= p.count) return;
    staged[threadIdx.x] = x[i];
    x[i] = (negate ? -1 : 1) * staged[threadIdx.x] * p.scale * by + add + OFFSET;
}
extern "C" __global__ void halve(__half *x) { x[threadIdx.x] = __float2half(__half2float(x[threadIdx.x]) / 2); }
"""
dev = gpu.device()
x = dev.alloc(4 * 4)
x.write([1, 2, 3, 4])
k = kernel.cuda(SOURCE, "scale<float>", defines = {"OFFSET": 0.5})
print(k, k.launch(2, 2, [x, b"\0\0\0\x40\3\0\0\0", True, -10, 3], shared = "100KiB"))
assert.eq(x.values(), [-15.5, -21.5, -27.5, 4])
h = dev.alloc(4, "f16")
h.fill(3)
kernel.cuda(SOURCE, "halve", defines = {"OFFSET": True}).launch(1, 2, [h])
assert.eq(h.values(), [1.5, 1.5])
---
assert.fails(lambda: kernel.cuda("__global__ void k() {\n oops; }", "k"), r'kernel.cu\(2\): error: identifier "oops"')
assert.fails(lambda: kernel.cuda("__global__ void k() {}", "other"), '"other" is undefined')
assert.fails(lambda: kernel.unrolled(body = "frobnicate %x0;").run(), "frobnicate")
r = kernel.unrolled(body = "fma.rn.f32 %x0, %x0, %s, %y0;\nfma.rn.f32 %x1, %x1, %s, %y1;", flops = 4).run()
print(r)
assert.true(r.tflops > 0.5 * gpu.device().peak().fp32_tflops and r.tflops < 1.02 * gpu.device().peak().fp32_tflops)
