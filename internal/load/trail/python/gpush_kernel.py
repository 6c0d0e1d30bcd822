"""The digest of a stretch of GPU memory: one kernel, launched through the CUDA driver.

The digest is the sum, modulo 2^64, of mix(word + (position + 1) * STRIDE) over the 8-byte words. mix is one-to-one,
so a change in a single word always changes the digest. Any other change, such as two elements that are swapped,
goes unseen about once in 2^64 times. A sum of integers is exact, so the order of the threads does not matter.
"""

from __future__ import annotations

import ctypes
import uuid
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

STRIDE = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio
MULTIPLIER = 0xD6E8FEB86659FD93

VECTOR_BYTES = 16  # what a thread loads at once; the data must be aligned to it
LOADS = 4  # the vectors that a thread has in flight, which it takes to reach the memory's full rate
THREADS = 512
WARPS = THREADS // 32
BLOCKS_PER_SM = 2


def add_word(guard: str, word: str) -> str:
    """Returns the PTX that adds a word to the thread's total, if guard is set. %key stands for its position."""
    fold = "shr.u64 %t, %x, 32; xor.b64 %x, %x, %t;"
    multiply = f"mul.lo.u64 %x, %x, {MULTIPLIER:#x};"
    return f"""
    add.u64 %x, {word}, %key;
    {fold} {multiply} {fold} {multiply} {fold}
    @{guard} add.u64 %total, %total, %x;"""


def load_vector(n: int) -> str:
    """Returns the PTX of a thread's nth load. With .cs, the caches drop what it reads before the job's own data."""
    return f"""
    mad.lo.s64 %index{n}, %threads, -{n}, %next;
    setp.ge.s64 %inside{n}, %index{n}, 0;
    mad.lo.s64 %address, %index{n}, {VECTOR_BYTES}, %data;
    mov.u64 %low{n}, 0;
    mov.u64 %high{n}, 0;
    @%inside{n} ld.global.cs.v2.u64 {{%low{n}, %high{n}}}, [%address];"""


def add_vector(n: int) -> str:
    return f"""
    mad.lo.u64 %key, %index{n}, {2 * STRIDE % 2**64:#x}, %first_key;
    {add_word(f"%inside{n}", f"%low{n}")}
    add.u64 %key, %key, {STRIDE:#x};
    {add_word(f"%inside{n}", f"%high{n}")}"""


def add_lane(distance: int) -> str:
    return f"""
    mov.b64 {{%a, %b}}, %total;
    shfl.sync.bfly.b32 %a, %a, {distance}, 31, -1;
    shfl.sync.bfly.b32 %b, %b, {distance}, 31, -1;
    mov.b64 %t, {{%a, %b}};
    add.u64 %total, %total, %t;"""


PTX = f"""
.version 6.0
.target sm_50
.address_size 64

.visible .entry gpush_digest(.param .u64 data, .param .u64 size, .param .u64 salt, .param .u64 slot)
.maxntid {THREADS}, 1, 1
.minnctapersm {BLOCKS_PER_SM}
{{
    .reg .pred %p, %inside<{LOADS}>;
    .reg .b32 %a, %b, %thread, %totals;
    .reg .b64 %data, %size, %first_key, %key, %total, %x, %t, %address, %id, %threads, %vectors, %next;
    .reg .b64 %index<{LOADS}>, %low<{LOADS}>, %high<{LOADS}>;
    .shared .align 8 .u64 warp_totals[{WARPS}];

    ld.param.u64 %data, [data];
    ld.param.u64 %size, [size];
    ld.param.u64 %first_key, [salt];
    add.u64 %first_key, %first_key, {STRIDE:#x};
    mov.u32 %thread, %tid.x;
    mov.u32 %a, %ctaid.x;
    mad.lo.u32 %a, %a, {THREADS}, %thread;
    cvt.u64.u32 %id, %a;
    mov.u32 %a, %nctaid.x;
    mul.wide.u32 %threads, %a, {THREADS};
    mov.u64 %total, 0;

    // The loop starts at the end of the data, which was written last and may still be in the L2 cache.
    shr.u64 %vectors, %size, {VECTOR_BYTES.bit_length() - 1};
    sub.s64 %next, %vectors, %id;
    sub.s64 %next, %next, 1;
LOOP:
    {"".join(load_vector(n) for n in range(LOADS))}
    {"".join(add_vector(n) for n in range(LOADS))}
    mad.lo.s64 %next, %threads, -{LOADS}, %next;
    setp.ge.s64 %p, %next, 0;
    @%p bra LOOP;

    // Each byte after the last whole vector counts as a word.
    mad.lo.u64 %t, %vectors, {VECTOR_BYTES}, %id;
    setp.lt.u64 %p, %t, %size;
    add.u64 %address, %data, %t;
    mov.u64 %low0, 0;
    @%p ld.global.u8 %low0, [%address];
    mad.lo.u64 %t, %vectors, 2, %id;
    mad.lo.u64 %key, %t, {STRIDE:#x}, %first_key;
    {add_word("%p", "%low0")}

    // Each warp adds up its threads, and then the totals of the block's 16 warps.
    {"".join(add_lane(distance) for distance in (16, 8, 4, 2, 1))}
    mov.u32 %totals, warp_totals;
    shr.u32 %b, %thread, 5;
    mad.lo.u32 %b, %b, 8, %totals;
    and.b32 %a, %thread, 31;
    setp.eq.u32 %p, %a, 0;
    @%p st.shared.u64 [%b], %total;
    bar.sync 0;
    and.b32 %b, %thread, {WARPS - 1};
    mad.lo.u32 %b, %b, 8, %totals;
    ld.shared.u64 %total, [%b];
    {"".join(add_lane(distance) for distance in (8, 4, 2, 1))}
    ld.param.u64 %address, [slot];
    setp.eq.u32 %p, %thread, 0;
    @%p red.global.add.u64 [%address], %total;
    ret;
}}
"""

INVALID_CONTEXT = 201
MULTIPROCESSOR_COUNT = 16


class Kernel:
    """Adds digests into a row of slots on the GPU, without waiting. One thread at a time may use it."""

    def __init__(self, slots: int) -> None:
        self.cuda = ctypes.CDLL("libcuda.so.1")
        self.device = c_int()
        self.context = c_void_p()
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(self.context), self.device)
        self.call("cuCtxSetCurrent", self.context)

        module = c_void_p()
        self.function = c_void_p()
        self.call("cuModuleLoadData", byref(module), PTX.encode())
        self.call("cuModuleGetFunction", byref(self.function), module, b"gpush_digest")
        sms = c_int()
        self.call("cuDeviceGetAttribute", byref(sms), MULTIPROCESSOR_COUNT, self.device)
        self.most_blocks = BLOCKS_PER_SM * sms.value

        self.on_host = (c_uint64 * slots)()
        self.on_gpu = c_uint64()
        self.call("cuMemAlloc_v2", byref(self.on_gpu), c_size_t(ctypes.sizeof(self.on_host)))
        self.clear()

        self.arguments = (c_uint64 * 4)()
        first = ctypes.addressof(self.arguments)
        self.pointers = (c_void_p * 4)(first, first + 8, first + 16, first + 24)

    def call(self, name: str, *arguments: object) -> None:
        self.check(name, getattr(self.cuda, name)(*arguments))

    def check(self, name: str, status: int) -> None:
        if status != 0:
            text = ctypes.c_char_p()
            self.cuda.cuGetErrorString(status, byref(text))
            raise RuntimeError(f"CUDA error: {(text.value or b'unknown').decode()}, in {name} of gpush's hook")

    def uuid(self) -> str:
        """Returns the UUID of the GPU, as nvidia-smi writes it."""
        raw = ctypes.create_string_buffer(16)
        self.call("cuDeviceGetUuid", raw, self.device)
        return f"GPU-{uuid.UUID(bytes=raw.raw)}"

    def add(self, slot: int, address: int, size: int, stream: int, salt: int = 0) -> None:
        """Queues the kernel on a stream. salt tells apart the digests that share a slot."""
        self.arguments[:] = [address, size, salt, self.on_gpu.value + 8 * slot]
        blocks = min(1 + size // (THREADS * LOADS * VECTOR_BYTES), self.most_blocks)
        launch = (self.function, blocks, 1, 1, THREADS, 1, 1, 0, c_void_p(stream), self.pointers, None)
        status = self.cuda.cuLaunchKernel(*launch)
        if status == INVALID_CONTEXT:  # This thread has not used the GPU yet.
            self.call("cuCtxSetCurrent", self.context)
            status = self.cuda.cuLaunchKernel(*launch)
        self.check("cuLaunchKernel", status)

    def take(self) -> bytes:
        """Waits for the GPU, and returns the slots, of 8 bytes each. They then start at 0 again."""
        self.call("cuCtxSetCurrent", self.context)
        self.call("cuCtxSynchronize")
        self.call("cuMemcpyDtoH_v2", self.on_host, self.on_gpu, c_size_t(ctypes.sizeof(self.on_host)))
        self.clear()
        return bytes(self.on_host)

    def clear(self) -> None:
        self.call("cuMemsetD8_v2", self.on_gpu, 0, c_size_t(ctypes.sizeof(self.on_host)))
        self.call("cuCtxSynchronize")  # PyTorch's other streams do not wait for the default one.
