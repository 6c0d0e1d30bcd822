// What all kernels share. Every struct here has a twin in Go, beside the code
// that says what its kernel must compute.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__

constexpr u32 THREADS = 256;
constexpr u64 GOLDEN = 0x9E3779B97F4A7C15ull;

// A bijection in which every bit of x reaches every bit of the result.
INLINE u64 mix(u64 x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBull;
  return x ^ (x >> 31);
}

INLINE u64 warp_sum(u64 x) {
  for (int lane = 16; lane > 0; lane /= 2) x += __shfl_xor_sync(~0u, x, lane);
  return x;
}
