// The burn on mma.sync. Each warp holds 32×64 of D, in 16 independent tiles,
// and one step's operands in registers.
#pragma once
#include "fresh.cuh"

struct FragmentB {
  u32 r[2];
  INLINE void load(const Known& k, u32 row, u32 step) {
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < 2; i++) r[i] = operand<u32>(k, row + lane / 4, step * 32 + i * 16 + lane % 4 * 4);
  }
};

// FP64 takes one element of each of ROWS rows per thread.
template <int ROWS>
struct Fragment64 {
  double r[ROWS];
  INLINE void load(const Known& k, u32 row, u32 step) {
    const u32 lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < ROWS; i++) r[i] = operand<double>(k, row + lane / 4 + i * 8, step * 32 + lane % 4 * 8);
  }
};

#define MMA_OP(NAME, SUM, CONSTRAINT, SHAPE)                                                         \
  struct NAME {                                                                                      \
    typedef SUM Sum;                                                                                 \
    typedef FragmentA A;                                                                             \
    typedef FragmentB B;                                                                             \
    static INLINE void mma(Sum (&d)[4], const A& a, const B& b) {                                    \
      asm volatile("mma.sync.aligned." SHAPE " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
                   : CONSTRAINT(d[0]), CONSTRAINT(d[1]), CONSTRAINT(d[2]), CONSTRAINT(d[3])          \
                   : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "r"(b.r[0]), "r"(b.r[1]));  \
    }                                                                                                \
  }

template <class Op>
INLINE void burn_mma(const Known& k) {
  Tally tally(k);
  const u32 warp = threadIdx.x / 32, row = warp % 2 * 32, column = warp / 2 * 64;
  typename Op::Sum d[2][8][4] = {};

#pragma unroll 1
  for (u32 step = 0; step < 4; step++) {
    typename Op::A a[3][2];
    typename Op::B b[8];
#pragma unroll
    for (int i = 0; i < 6; i++) a[i / 2][i % 2].load(k, i / 2 * M + row + i % 2 * 16, step);
#pragma unroll
    for (int j = 0; j < 8; j++) b[j].load(k, 3 * M + column + j * 8, step);
    auto product = [&](int which) {
#pragma unroll
      for (int t = 0; t < 16; t++) Op::mma(d[t / 8][t % 8], a[which][t / 8], b[t % 8]);
    };

    if (step == 2 && planted(k)) d[0][0][0] += 1;
    product(0);
#pragma unroll 1
    for (u32 trip = 0; trip < k.trips; trip++) product(0), product(1), product(2);
  }

  tally.add<64>(d[0][0], [&](u32 i) { return tile_index(row + i / 32 * 16, column + i / 4 % 8 * 8, i % 4); });
  tally.finish();
}

// No other instruction overlaps with mma.sync on Hopper, so each A serves 16
// tiles. FP64 has so few operands that both must change at every step.
template <class Op, int STEPS>
INLINE void fresh_mma(const Fresh& f) {
  constexpr bool WIDE = sizeof(typename Op::Sum) == 8;
  constexpr int ROWS = WIDE ? 2 : 1, COLUMNS = 16 / ROWS;
  fresh_products<typename Op::Sum[16][4], typename Op::A[ROWS], typename Op::B[COLUMNS], STEPS, 2, WIDE>(f, [](auto& d, auto& a, auto& b) {
#pragma unroll
    for (int t = 0; t < 16; t++) Op::mma(d[t], a[t / COLUMNS], b[t % COLUMNS]);
  });
}

// Declares a burn's two kernels. BLOCKS of the known-answer one fit on an SM.
// More STEPS raise the rate, and fewer try more values of B in a given time.
#define MMA_KERNELS(NAME, OP, BLOCKS, STEPS)                                                \
  KERNEL __launch_bounds__(THREADS, BLOCKS) burn_##NAME(const Known k) { burn_mma<OP>(k); } \
  KERNEL __launch_bounds__(THREADS, 1) fresh_##NAME(const Fresh f) { fresh_mma<OP, STEPS>(f); }
