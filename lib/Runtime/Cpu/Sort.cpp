//===- Sort.cpp - Sorting rows --------------------------------------------===//

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

/// Up to this length, comparing all pairs is faster than mispredicting
/// branches.
static constexpr int64_t maxCounted = 24;
/// A heap of the best pays while it holds at most this share of the keys.
static constexpr int64_t heapShare = 32, smallHeap = 8;
/// Wider digits save passes, once a row repays their counters.
static constexpr int narrowDigit = 8, wideDigit = 11;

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

/// A radix sort, of just the bits that differ. The two halves of `order` take
/// turns to hold 32-bit indices.
template <typename Key>
static void sortByDigits(const Key *key, int64_t *order, int64_t length) {
  using Index [[gnu::may_alias]] = uint32_t;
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
  for (int shift = low; shift < high; shift += width, std::swap(from, to)) {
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
  // No index is overwritten before it is read.
  for (int64_t step = 0; step < length; ++step) {
    int64_t k = from < to ? length - 1 - step : step;
    order[k] = from[k];
  }
}

/// For each row of `length` keys from `beginRow` up to `endRow`, finds the
/// first `count` indices of the stable ascending order. It uses the whole row
/// of `indices`, and no other memory.
template <typename Key>
static void argsort(const Key *keys, int64_t *indices, int64_t length,
                    int64_t count, int64_t beginRow, int64_t endRow) {
  count = std::min(count, length);
  for (int64_t row = beginRow; row < endRow && count > 0; ++row) {
    const Key *key = keys + row * length;
    int64_t *order = indices + row * length;
    if (length <= maxCounted)
      sortByCounting(key, order, length);
    else if (count <= std::max(length / heapShare, smallHeap) ||
             length > UINT32_MAX)
      selectWithHeap(key, order, length, count);
    else
      sortByDigits(key, order, length);
  }
}

// An entry for each width of key, so that a library links only those it uses.
#define ARGSORT(bits)                                                          \
  extern "C" void thunderc_rt_argsort##bits(                                   \
      const int##bits##_t *keys, int64_t *indices, int64_t length,             \
      int64_t count, int64_t beginRow, int64_t endRow) {                       \
    argsort(keys, indices, length, count, beginRow, endRow);                   \
  }
ARGSORT(8)
ARGSORT(16)
ARGSORT(32)
ARGSORT(64)
