//===- Sort.cpp - Sorting a row on one thread -----------------------------===//

#include "Cpu/Sort.h"

#include <algorithm>
#include <bit>
#include <numeric>

using namespace thunderc;

/// Up to this length, comparing all pairs is faster than mispredicting
/// branches.
static constexpr int64_t maxCounted = 24;
/// A heap of so few pays in a row of any length.
static constexpr int64_t smallHeap = 8;
/// Wider digits save passes, once a row repays their counters.
static constexpr int narrowDigit = 8, wideDigit = 11;
/// With so many more bits than it takes to number them, few keys are tied.
static constexpr int spareBits = 6;

using Index [[gnu::may_alias]] = uint32_t;

template <typename Key>
static void sortByCounting(const Key *key, int64_t *order, int64_t length) {
  for (int64_t k = 0; k < length; ++k) {
    int64_t place = 0;
    for (int64_t other = 0; other < length; ++other)
      place += other < k ? key[other] <= key[k] : key[other] < key[k];
    order[place] = k;
  }
}

template <typename Key>
static void selectWithHeap(const Key *key, int64_t *order, int64_t length,
                           int64_t count) {
  // With ties broken by index, any algorithm is stable.
  auto precedes = [key](int64_t a, int64_t b) {
    return key[a] != key[b] ? key[a] < key[b] : a < b;
  };
  int64_t *end = order + count;
  std::iota(order, end, 0);
  std::make_heap(order, end, precedes);
  Key worst = key[*order];
  for (int64_t k = count; k < length; ++k)
    if (key[k] < worst) [[unlikely]] {
      std::pop_heap(order, end, precedes);
      end[-1] = k;
      std::push_heap(order, end, precedes);
      worst = key[*order];
    }
  std::sort_heap(order, end, precedes);
}

/// Gives up, with the order stable so far, after a few moves for each key.
template <typename Key>
static bool sortByInsertion(const Key *key, Index *order, int64_t length) {
  int64_t budget = 2 * length;
  for (int64_t k = 1; k < length && budget > 0; ++k) {
    uint32_t own = order[k];
    int64_t place = k;
    for (; place > 0 && key[own] < key[order[place - 1]]; --place, --budget)
      order[place] = order[place - 1];
    order[place] = own;
  }
  return budget > 0;
}

/// A radix sort, of just the bits that differ. The two halves of `order` take
/// turns to hold 32-bit indices.
template <typename Key>
static void sortByDigits(const Key *key, int64_t *order, int64_t length) {
  Key least = *key;
  for (int64_t k = 0; k < length; ++k)
    least = std::min(least, key[k]);
  auto offset = [=](int64_t k) {
    return static_cast<uint64_t>(key[k]) - least;
  };
  uint64_t differing = 0;
  for (int64_t k = 0; k < length; ++k)
    differing |= offset(k);
  int low = std::countr_zero(differing),
      high = 64 - std::countl_zero(differing);
  int width = length < (1 << wideDigit) ? narrowDigit : wideDigit;

  Index *from = reinterpret_cast<Index *>(order), *to = from + length;
  std::iota(from, to, 0);
  auto sortFrom = [&](int shift) {
    for (; shift < high; shift += width, std::swap(from, to)) {
      uint32_t places[1 << wideDigit], digits = 1 << width;
      auto placeOf = [&](int64_t k) -> uint32_t & {
        return places[offset(k) >> shift & (digits - 1)];
      };
      std::fill_n(places, digits, 0);
      for (int64_t k = 0; k < length; ++k)
        ++placeOf(k);
      std::exclusive_scan(places, places + digits, places, 0U);
      for (int64_t k = 0; k < length; ++k)
        to[placeOf(from[k])++] = from[k];
    }
  };
  // The highest digits mostly tell the keys apart, and insertion does the rest.
  int telling = (std::bit_width<uint64_t>(length) + spareBits + width - 1) /
                width * width;
  bool isShort = high - low <= telling;
  sortFrom(isShort ? low : high - telling);
  if (!isShort && !sortByInsertion(key, from, length))
    sortFrom(low);
  // No index is overwritten before it is read.
  for (int64_t step = 0; step < length; ++step) {
    int64_t k = from < to ? length - 1 - step : step;
    order[k] = from[k];
  }
}

template <typename Key>
void runtime::argsort(const Key *keys, int64_t *order, int64_t length,
                      int64_t count) {
  count = std::min(count, length);
  if (count <= 0)
    return;
  if (length <= maxCounted)
    sortByCounting(keys, order, length);
  else if (count <= std::max(length / heapShare, smallHeap) ||
           length > UINT32_MAX)
    selectWithHeap(keys, order, length, count);
  else
    sortByDigits(keys, order, length);
}

// An entry for each width of key, so that a library links only those it uses.
#define ARGSORT(bits)                                                          \
  template void runtime::argsort(const int##bits##_t *, int64_t *, int64_t,    \
                                 int64_t);                                     \
  extern "C" void thunderc_rt_argsort##bits(                                   \
      const int##bits##_t *keys, int64_t *order, int64_t length,               \
      int64_t count, int64_t beginRow, int64_t endRow) {                       \
    for (int64_t row = beginRow; row < endRow; ++row)                          \
      runtime::argsort(keys + row * length, order + row * length, length,      \
                       count);                                                 \
  }
ARGSORT(8)
ARGSORT(16)
ARGSORT(32)
ARGSORT(64)
