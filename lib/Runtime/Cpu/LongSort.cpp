//===- LongSort.cpp - Sorting one row on many threads ---------------------===//
//
// A stable order is the same by any method, so the thread count cannot show.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Sort.h"
#include "Threads/Parallel.h"

#include <algorithm>
#include <utility>

using namespace thunderc::runtime;

/// A row is read in so many chunks, and dealt out to so many buckets.
static constexpr int64_t parts = 64;
/// The samples for each bucket. With more, the buckets are more alike.
static constexpr int64_t oversampling = 16;

namespace {
/// Some of a row's keys, and where each came from.
template <typename Key>
struct Copies {
  [[nodiscard]] bool borrow(int64_t count) {
    if (!memory.borrow(count * (sizeof(Key) + sizeof(uint32_t)) +
                       sizeof(int64_t)))
      return false;
    sources = reinterpret_cast<uint32_t *>(memory.data());
    keys = reinterpret_cast<Key *>(sources + count + count % 2);
    return true;
  }
  /// Sorts `length` from `first` on, and gives the row's indices.
  void sort(int64_t *order, int64_t first, int64_t length, int64_t count) {
    argsort(keys + first, order, length, count);
    for (int64_t k = 0; k < std::min(count, length); ++k)
      order[k] = sources[first + order[k]];
  }

  Scratch memory{Scratch::Sorts};
  Key *keys;
  uint32_t *sources;
};
} // namespace

static std::pair<int64_t, int64_t> chunkOf(int64_t length, int64_t chunk) {
  return {length * chunk / parts, length * (chunk + 1) / parts};
}

/// The best of a row are among the best of its chunks.
template <typename Key>
static bool selectFromChunks(Call &call, const Key *keys, int64_t *order,
                             int64_t length, int64_t count) {
  Copies<Key> best;
  if (!best.borrow(parts * count))
    return false;
  parallelFor(call, parts, [&](int64_t chunk) {
    auto [begin, end] = chunkOf(length, chunk);
    argsort(keys + begin, order + begin, end - begin, count);
    for (int64_t k = 0; k < count; ++k) {
      best.sources[chunk * count + k] = begin + order[begin + k];
      best.keys[chunk * count + k] = keys[begin + order[begin + k]];
    }
  });
  best.sort(order, 0, parts * count, count);
  return true;
}

/// The least key of each bucket but the first.
template <typename Key>
static void findSplitters(const Key *keys, int64_t length, Key *splitters) {
  constexpr int64_t count = parts * oversampling;
  Key samples[count];
  int64_t order[count];
  // A prime step does not fall in with any period of the data.
  for (int64_t k = 0; k < count; ++k)
    samples[k] = keys[k * 4'294'967'311 % length];
  argsort(samples, order, count, count);
  for (int64_t bucket = 0; bucket < parts; ++bucket)
    splitters[bucket] = samples[order[bucket * oversampling]];
}

/// A sample sort. Each bucket is then small enough for a core's cache.
template <typename Key>
static bool sortInBuckets(Call &call, const Key *keys, int64_t *order,
                          int64_t length, int64_t count) {
  Copies<Key> dealt;
  if (!dealt.borrow(length))
    return false;
  Key splitters[parts];
  findSplitters(keys, length, splitters);
  // Until the buckets are sorted, `order` holds each key's.
  auto *buckets = reinterpret_cast<uint8_t *>(order);
  alignas(falseSharingBytes) uint32_t places[parts][parts] = {};
  parallelFor(call, parts, [&, keys, buckets](int64_t chunk) {
    for (auto [k, end] = chunkOf(length, chunk); k < end; ++k) {
      int64_t bucket = 0;
#pragma unroll
      for (int64_t step = parts / 2; step > 0; step /= 2)
        bucket += step * (splitters[bucket + step] <= keys[k]);
      buckets[k] = bucket;
      ++places[chunk][bucket];
    }
  });
  uint32_t next = 0;
  for (int64_t bucket = 0; bucket < parts; ++bucket)
    for (auto &ofChunk : places)
      next += std::exchange(ofChunk[bucket], next);
  parallelFor(call, parts, [&](int64_t chunk) {
    for (auto [k, end] = chunkOf(length, chunk); k < end; ++k) {
      uint32_t place = places[chunk][buckets[k]]++;
      dealt.keys[place] = keys[k];
      dealt.sources[place] = k;
    }
  });
  const uint32_t *ends = places[parts - 1];
  parallelFor(call, parts, [&](int64_t bucket) {
    int64_t begin = bucket == 0 ? 0 : ends[bucket - 1];
    dealt.sort(order + begin, begin, ends[bucket] - begin, count - begin);
  });
  return true;
}

template <typename Key>
static void sortLongRows(Call &call, const Key *keys, int64_t *order,
                         int64_t length, int64_t count, int64_t rows) {
  for (; rows > 0; --rows, keys += length, order += length) {
    // Each chunk has to fill its own heap.
    bool isFew = count <= length / parts / heapShare;
    if (length > UINT32_MAX ||
        !(isFew ? selectFromChunks<Key> : sortInBuckets<Key>)(call, keys, order,
                                                              length, count))
      argsort(keys, order, length, count);
  }
}

#define SORT_LONG_ROWS(bits)                                                   \
  extern "C" void thunderc_rt_argsort_long##bits(                              \
      Call *call, const int##bits##_t *keys, int64_t *order, int64_t length,   \
      int64_t count, int64_t rows) {                                           \
    sortLongRows(*call, keys, order, length, count, rows);                     \
  }
SORT_LONG_ROWS(8)
SORT_LONG_ROWS(16)
SORT_LONG_ROWS(32)
SORT_LONG_ROWS(64)
