// Pattern tests and copies (compute_60). A thread moves 16 bytes at a time.
#include "common.cuh"

typedef ulonglong2 Vector;

enum Kind : u32 { CONSTANT, ADDRESS, RANDOM, SHIFTING, ADDRESS_BIT, MODULO, RAMP, STRIDE };

struct Pattern {
  Kind kind;
  u32 arg;
  u64 seed, invert;
};

constexpr u32 SAMPLES = 16, COUNTERS = 64;
// Past this many wrong words only the count goes on, or a dead chip would look like a hang.
constexpr u64 DETAILED = 1 << 20;

struct Mismatch {
  u64 offset, expected, read, reread;
};

struct Log {
  u64 wrong;
  u64 bits[64];
  Mismatch samples[SAMPLES];
  u64 blocks[COUNTERS][4];  // proof that the kernel ran, spread over cache sectors
};

struct Sweep {
  Vector* data;
  u64 count;
  u64 offset;  // of data[0] in the tested range, in bytes
  Pattern expect, write;
  Log* log;
  u32 descend, unused;
};

// MODULO sets every twentieth 64-byte line apart: HBM writes no less at a time.
INLINE bool set_apart(const Pattern& p, u64 offset) { return offset / 64 % 20 == p.arg; }

INLINE Vector pattern_at(const Pattern& p, u64 offset) {
  u64 x = p.seed, y = p.seed;
  switch (p.kind) {
    case CONSTANT:
      break;
    case ADDRESS:
      x += offset, y += offset + 8;
      break;
    case RANDOM:
      x = mix(x + offset * GOLDEN), y = (x << 32 | x >> 32) * GOLDEN;
      break;
    case SHIFTING: {
      const u32 lane = offset / 4 + p.arg;
      x = 1ull << lane % 32 | 1ull << (32 + (lane + 1) % 32);
      y = 1ull << (lane + 2) % 32 | 1ull << (32 + (lane + 3) % 32);
      break;
    }
    case ADDRESS_BIT:
      x = -(offset >> p.arg & 1), y = -((offset + 8) >> p.arg & 1);
      break;
    case MODULO:
      if (!set_apart(p, offset)) x = y = ~x;
      break;
    case STRIDE:
      x += offset * GOLDEN, y = x + 8 * GOLDEN;
      break;
    case RAMP: {
      const u32 n = (offset / 8 & 0xFFFFF) + 1;
      x = __double_as_longlong((double)n * (u32)p.seed), y = __double_as_longlong((double)(n + 1) * (u32)p.seed);
      break;
    }
  }
  return {x ^ p.invert, y ^ p.invert};
}

struct Patterns {
  static INLINE Vector at(const Pattern& p, u64 offset) { return pattern_at(p, offset); }
};

INLINE void note(Log* log, u64 offset, u64 expected, u64 read, const u64* word) {
  if (expected == read) return;
  const u64 n = atomicAdd(&log->wrong, 1ull);
  if (n >= DETAILED) return;
  if (n < SAMPLES) log->samples[n] = {offset, expected, read, *(const volatile u64*)word};
  for (u64 diff = expected ^ read; diff; diff &= diff - 1) atomicAdd(&log->bits[__ffsll(diff) - 1], 1ull);
}

template <class Data = Patterns>
INLINE void check(const Sweep& s, u64 i, Vector got) {
  const u64 offset = s.offset + i * 16;
  const Vector want = Data::at(s.expect, offset);
  if (got.x == want.x && got.y == want.y) return;
  note(s.log, offset, want.x, got.x, &s.data[i].x);
  note(s.log, offset + 8, want.y, got.y, &s.data[i].y);
}

INLINE u64 first_index(const Sweep& s, u32 per_thread) {
  return (u64)(s.descend ? gridDim.x - 1 - blockIdx.x : blockIdx.x) * (THREADS * per_thread) + threadIdx.x;
}

INLINE void count_block(Log* log) {
  if (threadIdx.x == 0) atomicAdd(&log->blocks[blockIdx.x % COUNTERS][0], 1ull);
}

template <class Data>
INLINE void write(const Sweep& s) {
  const u64 i = first_index(s, 1);
  if (i < s.count) s.data[i] = Data::at(s.write, s.offset + i * 16);
}

KERNEL __launch_bounds__(THREADS) mem_write(const Sweep s) { write<Patterns>(s); }

// Writes a MODULO pattern everywhere but on the lines that it sets apart.
KERNEL __launch_bounds__(THREADS) mem_disturb(const Sweep s) {
  const u64 i = first_index(s, 1), value = ~s.write.seed ^ s.write.invert;
  if (i < s.count && !set_apart(s.write, s.offset + i * 16)) s.data[i] = {value, value};
}

template <class Data>
INLINE void verify(const Sweep& s) {
  const u64 first = first_index(s, 4);
  Vector got[4];
#pragma unroll
  for (int j = 0; j < 4; j++)
    if (first + j * THREADS < s.count) got[j] = s.data[first + j * THREADS];
#pragma unroll
  for (int j = 0; j < 4; j++)
    if (first + j * THREADS < s.count) check<Data>(s, first + j * THREADS, got[j]);
  count_block(s.log);
}

KERNEL __launch_bounds__(THREADS) mem_verify(const Sweep s) { verify<Patterns>(s); }

KERNEL __launch_bounds__(THREADS, 8) mem_rewrite(const Sweep s) {
  const u64 i = first_index(s, 1);
  if (i >= s.count) return;
  const Vector got = s.data[i], next = pattern_at(s.write, s.offset + i * 16);
  check(s, i, got);
  s.data[i] = next;
  count_block(s.log);
}

constexpr u32 DEEP_VECTORS = 64, DEPTH = 4;  // for each thread, and at a time

// The words of an ADDRESS or STRIDE pattern, which grow by a fixed step.
struct Series {
  u64 word, step, invert;

  INLINE Series(const Pattern& p, u64 offset) : step(p.kind == STRIDE ? GOLDEN : 1), invert(p.invert) { word = p.seed + offset * step; }
  // Returns a thread's next vector, a block's width after the last.
  INLINE Vector next() {
    const Vector v = {word ^ invert, (word + 8 * step) ^ invert};
    word += 16 * THREADS * step;
    return v;
  }
};

// mem_rewrite for an SM on which a burn leaves room for one block, and few slots
// to issue in. So it keeps several reads in flight, takes only the patterns that
// cost an addition, and needs a count that fills its blocks.
KERNEL __launch_bounds__(THREADS, 5) deep_rewrite(const Sweep s) {
  u64 i = first_index(s, DEEP_VECTORS);
  Series expect(s.expect, s.offset + i * 16), write(s.write, s.offset + i * 16);
#pragma unroll 1
  for (u32 done = 0; done < DEEP_VECTORS; done += DEPTH, i += DEPTH * THREADS) {
    Vector* data = s.data + i;
    Vector got[DEPTH];
    u64 differing = 0;
#pragma unroll
    for (int j = 0; j < DEPTH; j++) got[j] = data[j * THREADS];
#pragma unroll
    for (int j = 0; j < DEPTH; j++) {
      const Vector want = expect.next();
      differing |= (got[j].x ^ want.x) | (got[j].y ^ want.y);
    }
    if (differing) {
#pragma unroll
      for (int j = 0; j < DEPTH; j++) check(s, i + j * THREADS, got[j]);
    }
#pragma unroll
    for (int j = 0; j < DEPTH; j++) data[j * THREADS] = write.next();
  }
  count_block(s.log);
}

struct Move {
  Vector* dst;
  const Vector *src, *src2;
  u64 count;
};

KERNEL __launch_bounds__(THREADS) mem_copy(const Move m) {
  const u64 i = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (i < m.count) m.dst[i] = m.src[i];
}

// The same in the largest blocks, which is 0.7% faster but finds no room beside a burn.
KERNEL __launch_bounds__(1024) wide_copy(const Move m) {
  const u64 i = (u64)blockIdx.x * 1024 + threadIdx.x;
  if (i < m.count) m.dst[i] = __ldg(m.src + i);
}

// A copy over a link, from a small grid, so that one the other way fits beside it.
KERNEL __launch_bounds__(THREADS) link_copy(const Move m) {
  const u64 stride = (u64)gridDim.x * THREADS;
  for (u64 i = (u64)blockIdx.x * THREADS + threadIdx.x; i < m.count; i += 4 * stride) {
    Vector v[4];
#pragma unroll
    for (int j = 0; j < 4; j++)
      if (i + j * stride < m.count) v[j] = m.src[i + j * stride];
#pragma unroll
    for (int j = 0; j < 4; j++)
      if (i + j * stride < m.count) m.dst[i + j * stride] = v[j];
  }
}

// dst = src + 3·src2, in FP64.
KERNEL __launch_bounds__(THREADS) mem_triad(const Move m) {
  const u64 i = (u64)blockIdx.x * THREADS + threadIdx.x;
  if (i >= m.count) return;
  const double2 b = ((const double2*)m.src)[i], c = ((const double2*)m.src2)[i];
  ((double2*)m.dst)[i] = {b.x + 3 * c.x, b.y + 3 * c.y};
}

struct Chase {
  const volatile u64* words;
  u64* sum;
  u32 mask, steps;
};

// One thread's reads, each at a place that the one before decides: their latency.
KERNEL mem_chase(const Chase c) {
  u64 sum = 0;
  for (u32 step = 0; step < c.steps; step++) sum += c.words[(u32)sum & c.mask];
  *c.sum = sum;
}

#include "collective.cuh"
