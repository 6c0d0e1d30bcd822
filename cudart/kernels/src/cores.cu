// The burn on FMA, and known answers from each unit that every GPU has (compute_60).
#include "fresh.cuh"

// Each thread holds 8×8 of D, and one column of the operands.
template <class T>
INLINE void burn_fma(const Known& k) {
  Tally tally(k);
  const u32 row = threadIdx.x / 32 * 8, column = threadIdx.x % 32 * 8;
  T d[8][8] = {};

#pragma unroll 1
  for (u32 byte = 0; byte < ROW_BYTES; byte += sizeof(T)) {
    T a[3][8], b[8];
#pragma unroll
    for (int i = 0; i < 24; i++) a[i / 8][i % 8] = operand<T>(k, i / 8 * M + row + i % 8, byte);
#pragma unroll
    for (int j = 0; j < 8; j++) b[j] = operand<T>(k, 3 * M + column + j, byte);
    auto product = [&](int which) {
#pragma unroll
      for (int i = 0; i < 64; i++) d[i / 8][i % 8] = fma(a[which][i / 8], b[i % 8], d[i / 8][i % 8]);
    };

    if (byte == ROW_BYTES / 2 && planted(k)) d[0][0] += 1;
    product(0);
#pragma unroll 1
    for (u32 trip = 0; trip < k.trips; trip++) product(0), product(1), product(2);
  }

  tally.add<64>(d[0], [&](u32 i) { return (row + i / 8) * N + column + i % 8; });
  tally.finish();
}

KERNEL __launch_bounds__(THREADS, 2) burn_fma_fp32(const Known k) { burn_fma<float>(k); }
KERNEL __launch_bounds__(THREADS, 1) burn_fma_fp64(const Known k) { burn_fma<double>(k); }

// FP32 FMAs can take every slot that the SM issues, so each other instruction
// lowers the rate. Hence one new number for COLUMNS products, and long sums.
template <class T, int COLUMNS, int STEPS>
INLINE void fresh_fma(const Fresh& f) {
  fresh_products<T[COLUMNS], T, T[COLUMNS], STEPS, 8>(f, [](auto& d, T a, auto& b) {
#pragma unroll
    for (int j = 0; j < COLUMNS; j++) d[j] = fma(a, b[j], d[j]);
  });
}

KERNEL __launch_bounds__(THREADS, 1) fresh_fma_fp32(const Fresh f) { fresh_fma<float, 88, 512>(f); }
KERNEL __launch_bounds__(THREADS, 1) fresh_fma_fp64(const Fresh f) { fresh_fma<double, 32, 64>(f); }

// Every trip of a unit test does the same work, so its digest is trips times
// that of one, which the host can afford to derive.
template <class Trip>
INLINE void unit(const Known& k, Trip one_trip) {
  Tally tally(k);
#pragma unroll 1
  for (u32 trip = 0; trip < k.trips; trip++) {
    // The shuffle returns the thread's own value, but keeps the compiler from
    // doing the work once for all trips.
    u32 start = __shfl_sync(~0u, (u32)mix(k.seed + threadIdx.x * GOLDEN), threadIdx.x % 32);
    if (trip == k.trips / 2 && planted(k)) start ^= 1;
    tally.digest += one_trip(start);
  }
  tally.finish();
}

constexpr u32 STEPS = 256, ODD = 0x9E3779B1u;

// A chain in which each step's operands come from the result before it.
template <class Step>
INLINE void chain(const Known& k, Step step) {
  unit(k, [&](u32 x) {
#pragma unroll 8
    for (u32 i = 0; i < STEPS; i++) x = x * ODD + step(x) + i;
    return x;
  });
}

// Numbers in [1, 2) with every bit of the fraction in use.
INLINE float float_of(u32 x) { return __uint_as_float(0x3F800000u | x >> 9); }
INLINE double double_of(u32 x) { return __hiloint2double(0x3FF00000u | x >> 12, x * ODD); }

KERNEL __launch_bounds__(THREADS) unit_fp32(const Known k) {
  chain(k, [](u32 x) {
    const float a = float_of(x), b = float_of(x << 9), c = float_of(~x * ODD);
    return __float_as_uint(__fadd_rn(__fmul_rn(__fmaf_rn(a, b, c), a), -b));
  });
}

KERNEL __launch_bounds__(THREADS) unit_fp64(const Known k) {
  chain(k, [](u32 x) {
    const double a = double_of(x), b = double_of(x << 9), c = double_of(~x * ODD);
    const double r = __dadd_rn(__dmul_rn(__fma_rn(a, b, c), a), -b);
    return (u32)(__double2hiint(r) ^ __double2loint(r));
  });
}

KERNEL __launch_bounds__(THREADS) unit_integer(const Known k) {
  chain(k, [](u32 x) {
    const u32 high = __umulhi(x, ODD);
    return (__funnelshift_l(high, high, x) ^ __brev(x)) + __popc(x) + __clz(high) + min(x, high);
  });
}

// The special functions are approximate, so each is paired with its inverse on
// a whole number, which the pair must give back. Their error is under 2^-18,
// and n is at most 2^14.
KERNEL __launch_bounds__(THREADS) unit_special(const Known k) {
  chain(k, [](u32 x) {
    auto approx = [](float n, float angle, float (&r)[4]) {
      asm("{.reg .f32 t, u;\n"
          "lg2.approx.ftz.f32 t, %4; ex2.approx.ftz.f32 %0, t;\n"
          "rsqrt.approx.ftz.f32 t, %4; mul.rn.f32 t, t, t; rcp.approx.ftz.f32 %1, t;\n"
          "sqrt.approx.ftz.f32 t, %4; mul.rn.f32 %2, t, t;\n"
          "sin.approx.ftz.f32 t, %5; cos.approx.ftz.f32 u, %5; mul.rn.f32 t, t, t; fma.rn.f32 t, u, u, t; mul.rn.f32 %3, t, %4;}"
          : "=f"(r[0]), "=f"(r[1]), "=f"(r[2]), "=f"(r[3])
          : "f"(n), "f"(angle));
    };
    float r[4];
    approx((x >> 18) + 1, (float_of(x << 9) - 1.5f) * 6, r);
    return (u32)(__float2int_rn(r[0]) + 3 * __float2int_rn(r[1]) + 5 * __float2int_rn(r[2]) + 7 * __float2int_rn(r[3]));
  });
}

// Writes all shared memory that a block may have, with a pattern and then its
// complement, and has another warp read each word.
KERNEL __launch_bounds__(THREADS) unit_shared(const Known k) {
  extern __shared__ u32 words[];
  const u32 count = k.shared_bytes / 4;
  unit(k, [&](u32 x) {
    u64 sum = 0;
    for (u32 pass = 0; pass < 2; pass++) {
      u32 value = x;
      for (u32 i = threadIdx.x; i < count; i += THREADS) words[i] = (value = value * ODD + 1) ^ -pass;
      __syncthreads();
      for (u32 i = THREADS - 1 - threadIdx.x; i < count; i += THREADS) sum += (u64)words[i] * (4 * i + 2 * pass + 1);
      __syncthreads();
    }
    return sum;
  });
}

// Keeps 224 values alive in each thread: seven eighths of an SM's registers.
KERNEL __launch_bounds__(THREADS, 1) unit_registers(const Known k) {
  unit(k, [](u32 x) {
    u32 r[224];
#pragma unroll
    for (int i = 0; i < 224; i++) r[i] = x = x * ODD + 1;
#pragma unroll 1
    for (int round = 0; round < 16; round++) {
#pragma unroll
      for (int i = 0; i < 224; i++) r[i] = r[i] * ODD + r[(i + 1) % 224];
    }
#pragma unroll
    for (int i = 0; i < 224; i++) x = (x ^ x >> 15) * ODD + r[i];
    return x;
  });
}
