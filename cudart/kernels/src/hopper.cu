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
#define WGMMA_OP(NAME, SUM, CONSTRAINT, SHAPE, TAIL)                                                    \
  struct NAME {                                                                                         \
    typedef SUM Sum;                                                                                    \
    static INLINE void mma(Sum (&d)[128], const FragmentA& a, u64 b) {                                  \
      asm volatile("wgmma.mma_async.sync.aligned." SHAPE " " D_LIST ", {%128,%129,%130,%131}, %132, 1" TAIL ";" \
                   : D128(CONSTRAINT)                                                                   \
                   : "r"(a.r[0]), "r"(a.r[1]), "r"(a.r[2]), "r"(a.r[3]), "l"(b));                       \
    }                                                                                                   \
    /* Ends a batch, and keeps the compiler from touching D before it has. */                           \
    static INLINE void wait(Sum (&d)[128]) {                                                            \
      asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" : D128(CONSTRAINT)::"memory"); \
    }                                                                                                   \
    static INLINE void fence(Sum (&d)[128]) { asm volatile("wgmma.fence.sync.aligned;" : D128(CONSTRAINT)::"memory"); } \
  }

WGMMA_OP(BF16, float, "+f", "m64n256k16.f32.bf16.bf16", ", 1, 1, 0");
WGMMA_OP(FP16, float, "+f", "m64n256k16.f32.f16.f16", ", 1, 1, 0");
WGMMA_OP(TF32, float, "+f", "m64n256k8.f32.tf32.tf32", ", 1, 1");
WGMMA_OP(FP8, float, "+f", "m64n256k32.f32.e4m3.e4m3", ", 1, 1");
WGMMA_OP(INT8, int, "+r", "m64n256k32.s32.s8.s8", "");

// Copies B to shared memory in the 128-byte swizzle and returns its descriptor.
INLINE u64 stage_b(const Known& k) {
  __shared__ __align__(1024) uint4 b[N * ROW_BYTES / 16];
  for (u32 i = threadIdx.x; i < N * 8; i += THREADS) b[i ^ (i / 8 % 8)] = operand<uint4>(k, 3 * M + i / 8, i % 8 * 16);
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
  const u64 address = __cvta_generic_to_shared(b);
  return (address & 0x3FFFF) >> 4 | 1ull << 16 | (1024ull >> 4) << 32 | 1ull << 62;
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

KERNEL __launch_bounds__(THREADS, 1) burn_wgmma_bf16(const Known k) { burn_wgmma<BF16>(k); }
KERNEL __launch_bounds__(THREADS, 1) burn_wgmma_fp16(const Known k) { burn_wgmma<FP16>(k); }
KERNEL __launch_bounds__(THREADS, 1) burn_wgmma_tf32(const Known k) { burn_wgmma<TF32>(k); }
KERNEL __launch_bounds__(THREADS, 1) burn_wgmma_fp8(const Known k) { burn_wgmma<FP8>(k); }
KERNEL __launch_bounds__(THREADS, 1) burn_wgmma_int8(const Known k) { burn_wgmma<INT8>(k); }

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

KERNEL __launch_bounds__(THREADS, 1) burn_hopper_fp64(const Known k) { burn_mma<FP64>(k); }
