// Fresh tests of the units that came with Hopper (compute_90).
#include "units.cuh"

#define PACK_FP8(NAME, OPCODE)                                        \
  INLINE u32 NAME(u32 high, u32 low) {                                \
    u16 d;                                                            \
    asm volatile(OPCODE " %0, %1, %2;" : "=h"(d) : "r"(high), "r"(low)); \
    return d;                                                         \
  }
PACK_FP8(pack_e4m3, "cvt.rn.satfinite.e4m3x2.f32")
PACK_FP8(pack_e5m2, "cvt.rn.satfinite.e5m2x2.f32")
UNARY(unpack_e4m3, u32, "r", u16, "h", "cvt.rn.f16x2.e4m3x2")

// Conversions to and from FP8. The low bits of an FP32 matter only when it is
// halfway between two FP8s but for them, so every fourth round keeps just one.
UNIT(fp8) {
  rounds<12, 3>(f, [](auto& trip, int round) {
    const u32 keep = round % 4 == 3 ? 0xFFF80000 | 1 << (u32)trip.number % 32 : ~0u;
    const u32 a = trip.random.next() & keep, b = trip.random.next() & keep;
    trip.put(pack_e4m3(a, b)), trip.put(pack_e5m2(a, b)), trip.put(unpack_e4m3(a >> 16));
  });
}

// The tensor memory accelerator copies shared memory out to global memory, and
// back to another place. It uses bulk copies, not tensor maps.
UNIT(tma) {
  extern __shared__ uint4 dynamic_shared[];  // twice f.bytes
  __shared__ u64 arrival;
  const uint4 *out = dynamic_shared, *back = dynamic_shared + f.bytes / sizeof(uint4);
  const u64 global = __cvta_generic_to_global(f.scratch + (u64)blockIdx.x * f.bytes);
  const u32 barrier = shared_address(&arrival);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");

  u32 phase = 0;
  auto move = [&] {
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0) {
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" ::"l"(global), "r"(shared_address(out)), "r"(f.bytes) : "memory");
      asm volatile("cp.async.bulk.commit_group;\ncp.async.bulk.wait_group 0;\nfence.proxy.async;" ::: "memory");
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(f.bytes) : "memory");
      asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(shared_address(back)), "l"(global),
                   "r"(f.bytes), "r"(barrier)
                   : "memory");
    }
    __syncwarp();
    for (u32 done = 0; !done;)
      asm volatile("{.reg .pred p;\nmbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;\nselp.u32 %0, 1, 0, p;}" : "=r"(done) : "r"(barrier), "r"(phase) : "memory");
    phase ^= 1;
  };
  write_and_read(
      f, [&](u32 i, uint4 v) { store_shared(out + i, v); }, move, [&](u32 i) { return load_shared(back + i); });
}
