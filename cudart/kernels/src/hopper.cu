// The burn for capability 9.0 (compute_90a). Each of a block's two warpgroups
// holds all of D, and multiplies A from its registers by B from shared memory.
#include "mma.cuh"

#define D_LIST \
  "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19," \
  "%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39," \
  "%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59," \
  "%60,%61,%62,%63,%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79," \
  "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99," \
  "%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114,%115,%116,%117,%118,%119," \
  "%120,%121,%122,%123,%124,%125,%126,%127}"
#define D4(C, i) C(d[i]), C(d[i + 1]), C(d[i + 2]), C(d[i + 3])
#define D16(C, i) D4(C, i), D4(C, i + 4), D4(C, i + 8), D4(C, i + 12)
#define D128(C) D16(C, 0), D16(C, 16), D16(C, 32), D16(C, 48), D16(C, 64), D16(C, 80), D16(C, 96), D16(C, 112)

// TAIL is what the shape takes after "add to D": scales of 1, and no transpose.
#define WGMMA_OP(NAME, SUM, TYPE, SHAPE, TAIL)                                                                    \
  struct NAME {                                                                                                   \
    typedef SUM Sum;                                                                                              \
    /* Without add, the product replaces D. */                                                                    \
    static INLINE void mma(Sum (&d)[128], const FragmentA& a, u64 b, u32 add = 1) {                               \
      asm volatile("{.reg .pred add;\nsetp.ne.u32 add, %133, 0;\n"                                                \
                   "wgmma.mma_async.sync.aligned." SHAPE " " D_LIST ", {%128,%129,%130,%131}, %132, add" TAIL ";\n}" \
                   : D128("+" TYPE)                                                                               \
                   : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "l"(b), "r"(add));                       \
    }                                                                                                             \
    /* Ends a batch, and keeps the compiler from touching D before it has. */                                     \
    static INLINE void wait(Sum (&d)[128]) {                                                                      \
      asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" : D128("+" TYPE)::"memory"); \
    }                                                                                                             \
    static INLINE void fence(Sum (&d)[128]) { asm volatile("wgmma.fence.sync.aligned;" : D128("+" TYPE)::"memory"); } \
  }

WGMMA_OP(BF16, float, "f", "m64n256k16.f32.bf16.bf16", ", 1, 1, 0");
WGMMA_OP(FP16, float, "f", "m64n256k16.f32.f16.f16", ", 1, 1, 0");
WGMMA_OP(TF32, float, "f", "m64n256k8.f32.tf32.tf32", ", 1, 1");
WGMMA_OP(FP8, float, "f", "m64n256k32.f32.e4m3.e4m3", ", 1, 1");
WGMMA_OP(INT8, int, "r", "m64n256k32.s32.s8.s8", "");

// Describes B to wgmma: rows of 128 bytes in shared memory, in the 128-byte swizzle.
INLINE u64 describe_b(u64 address) { return (address & 0x3FFFF) >> 4 | 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62; }

// Copies B to shared memory and returns its descriptor.
INLINE u64 stage_b(const Known& k) {
  __shared__ __align__(1024) uint4 b[N * ROW_BYTES / 16];
  for (u32 i = threadIdx.x; i < N * 8; i += THREADS) b[i ^ (i / 8 % 8)] = operand<uint4>(k, 3 * M + i / 8, i % 8 * 16);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  return describe_b(__cvta_generic_to_shared(b));
}

template <class Op>
INLINE void burn_wgmma(const Known& k) {
  Tally tally(k);
  const u64 b = stage_b(k);
  const u32 row = threadIdx.x / 32 % 4 * 16;
  FragmentA a[3][4];
#pragma unroll
  for (int i = 0; i < 12; i++) a[i / 4][i % 4].load(k, i / 4 * M + row, i % 4);
  typename Op::Sum d[128] = {};
  auto product = [&](int which) {
#pragma unroll
    for (int step = 0; step < 4; step++) Op::mma(d, a[which][step], b + step * (32 >> 4));
  };

  Op::fence(d), product(0), Op::wait(d);
#pragma unroll 1
  for (u32 half = 0; half < 2; half++) {
    d[0] += half && planted(k);
#pragma unroll 1
    for (u32 trip = (k.trips + half) / 2; trip > 0; trip--) Op::fence(d), product(0), product(1), product(2), Op::wait(d);
  }

  tally.add<128>(d, [&](u32 i) { return tile_index(row, i / 4 * 8, i % 4); });
  tally.finish();
}

constexpr u32 GROUP = 128, B_BYTES = N * ROW_BYTES;

// Waits for the other warps of the warpgroup. A barrier chosen by a register would make the block reserve all 16.
INLINE void sync_group(u32 group) {
  asm volatile("{.reg .pred p;\nsetp.eq.u32 p, %0, 0;\n@p bar.sync 1, 128;\n@!p bar.sync 2, 128;}" ::"r"(group) : "memory");
}

// Gives a warpgroup a new B. Each thread draws two rows.
INLINE void draw_b(u32 address, u32 group, Random random, Mask mask) {
  sync_group(group);  // until no warp reads the old one
#pragma unroll
  for (u32 i = 0; i < 16; i++) {
    const u32 row = threadIdx.x % GROUP + i / 8 * GROUP;
    const uint4 v = random.vector(mask);
    asm volatile("st.shared.v4.b32 [%0], {%1,%2,%3,%4};" ::"r"(address + row * ROW_BYTES + (i ^ row) % 8 * 16), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w));
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  sync_group(group);
}

// A trip sums ROUNDS times 12 products, each of a new A. B lasts B_TRIPS trips. The
// warpgroups share nothing, so one draws and folds while the other has the tensor cores.
template <class Op, u32 ROUNDS, u32 B_TRIPS>
INLINE void fresh_wgmma(const Fresh& f) {
  extern __shared__ uint4 dynamic_shared[];  // a B for each warpgroup, and 1024 bytes to align them
  const u32 group = __shfl_sync(~0u, threadIdx.x / GROUP, 0);  // which the compiler now knows to be uniform
  const u32 address = ((u32)__cvta_generic_to_shared(dynamic_shared) + 1023 & ~1023u) + group * B_BYTES;
  const u64 b = describe_b(address);

  typename Op::Sum d[128] = {};
  fresh<128>(f, [&](auto& trip) {
    if (trip.first || trip.number % B_TRIPS == 0) draw_b(address, group, Random(~f.key, trip.number / B_TRIPS), trip.range.b);
    FragmentA a[12] = {};
    trip.random.draw(a[11], trip.range.a);
#pragma unroll 1
    for (u32 round = 0; round < ROUNDS; round++) {
#pragma unroll
      for (int step = 0; step < 12; step++) a[step] = a[(step + 11) % 12], trip.random.stir(a[step], trip.range.a);
#pragma unroll
      for (int i = 0; i < 48; i++) asm volatile("" : "+r"(a[i / 4].r[i % 4]));  // all are ready before the first product
      Op::fence(d);
#pragma unroll
      for (int step = 0; step < 12; step++) Op::mma(d, a[step], b + step % 4 * (32 >> 4), round + step > 0);
      Op::wait(d);
    }
    trip.put(d);
  });
}

#define WGMMA_KERNELS(NAME, OP, ROUNDS, B_TRIPS)                                                 \
  KERNEL __launch_bounds__(THREADS, 1) burn_wgmma_##NAME(const Known k) { burn_wgmma<OP>(k); } \
  KERNEL __launch_bounds__(THREADS, 1) fresh_wgmma_##NAME(const Fresh f) { fresh_wgmma<OP, ROUNDS, B_TRIPS>(f); }

// Folding after every round, and a new B after every fourth, cost 7% of the
// rate. BF16 has most of a burn-in's time, so it finds as much without them.
WGMMA_KERNELS(bf16, BF16, 4, 8)
WGMMA_KERNELS(fp16, FP16, 1, 4)
WGMMA_KERNELS(tf32, TF32, 1, 4)
WGMMA_KERNELS(fp8, FP8, 1, 4)
WGMMA_KERNELS(int8, INT8, 1, 4)

// wgmma has no FP64, and Ampere's shape gets half of Hopper's rate.
struct FP64 {
  typedef double Sum;
  typedef Fragment64<2> A;
  typedef Fragment64<1> B;
  static INLINE void mma(Sum (&d)[4], const A& a, const B& b) {
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
                 : "d"(a.r[0]), "d"(a.r[1]), "d"(b.r[0]));
  }
};

MMA_KERNELS(hopper_fp64, FP64, 1, 48)
