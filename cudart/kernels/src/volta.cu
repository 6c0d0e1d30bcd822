// The burn for capability 7.0 (compute_70). Its one instruction makes four 8×8
// products, each by eight lanes: lanes 0-3 and 16-19 make the first. A warp
// holds 2×4 such sets.
#include "fresh.cuh"

// Four elements of a row of A, or of a column of B.
struct Fragment {
  u32 r[2];
};

typedef float Sums[2][4][8];

INLINE void products(Sums& sums, const Fragment (&a)[2], const Fragment (&b)[4]) {
#pragma unroll
  for (int t = 0; t < 8; t++) {
    float(&d)[8] = sums[t / 4][t % 4];
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%10,%11}, {%0,%1,%2,%3,%4,%5,%6,%7};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]), "+f"(d[4]), "+f"(d[5]), "+f"(d[6]), "+f"(d[7])
                 : "r"(a[t / 4].r[0]), "r"(a[t / 4].r[1]), "r"(b[t % 4].r[0]), "r"(b[t % 4].r[1]));
  }
}

// The four products of a set are the quarters of a 16×16 tile of D.
KERNEL __launch_bounds__(THREADS, 1) burn_volta_fp16(const Known k) {
  Tally tally(k);
  const u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, upper = lane / 16 * 4;
  const u32 row = warp % 2 * 32 + lane / 4 % 2 * 8, column = warp / 2 * 64 + lane / 8 % 2 * 8;
  Sums d = {};

#pragma unroll 1
  for (u32 byte = 0; byte < ROW_BYTES; byte += sizeof(Fragment)) {
    Fragment a[3][2], b[4];
#pragma unroll
    for (int i = 0; i < 6; i++) a[i / 2][i % 2] = operand<Fragment>(k, i / 2 * M + row + i % 2 * 16 + upper + lane % 4, byte);
#pragma unroll
    for (int j = 0; j < 4; j++) b[j] = operand<Fragment>(k, 3 * M + column + j * 16 + upper + lane % 4, byte);

    if (byte == ROW_BYTES / 2 && planted(k)) d[0][0][0] += 1;
    products(d, a[0], b);
#pragma unroll 1
    for (u32 trip = 0; trip < k.trips; trip++) products(d, a[0], b), products(d, a[1], b), products(d, a[2], b);
  }

  tally.add<64>(d[0][0], [&](u32 i) {
    return (row + i / 32 * 16 + upper + (lane & 1) + (i & 2)) * N + column + i / 8 % 4 * 16 + (i & 4) + (lane & 2) + (i & 1);
  });
  tally.finish();
}

KERNEL __launch_bounds__(THREADS, 1) fresh_volta_fp16(const Fresh f) {
  fresh_products<Sums, Fragment[2], Fragment[4], 32, 2>(f, [](auto& d, auto& a, auto& b) { products(d, a, b); });
}
