//===- Sort.cpp - Sorting rows --------------------------------------------===//

#include <algorithm>
#include <cstdint>
#include <numeric>

/// For each row of `length` keys from `beginRow` up to `endRow`, finds the
/// first `count` indices of the stable ascending order. It uses the whole row
/// of `indices`, and no other memory.
extern "C" void thunderc_rt_argsort(const int64_t *keys, int64_t *indices,
                                    int64_t length, int64_t count,
                                    int64_t beginRow, int64_t endRow) {
  count = std::min(count, length);
  for (int64_t row = beginRow; row < endRow; ++row) {
    const int64_t *key = keys + row * length;
    int64_t *first = indices + row * length, *last = first + length;
    // With ties broken by index, any algorithm is stable.
    auto precedes = [key](int64_t a, int64_t b) {
      return key[a] != key[b] ? key[a] < key[b] : a < b;
    };
    std::iota(first, last, 0);
    // While the heap of the best is small, most keys cost one comparison.
    if (count <= length / 32) {
      std::partial_sort(first, first + count, last, precedes);
    } else {
      std::nth_element(first, first + count, last, precedes);
      std::sort(first, first + count, precedes);
    }
  }
}
