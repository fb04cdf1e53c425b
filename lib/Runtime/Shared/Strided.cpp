//===- Strided.cpp - Tensors with any strides -----------------------------===//

#include "thunderc/Runtime/Strided.h"
#include "thunderc/Runtime/Values.h"

#include <algorithm>
#include <cstdlib>

using namespace thunderc;
using namespace thunderc::runtime;

namespace {
/// A dimension of two tensors, with its stride in bytes in each.
struct Dimension {
  int64_t size, first, second;
};

/// The dimensions longer than 1, by falling stride in the first tensor.
class Dimensions {
public:
  Dimensions(const thunderc_tensor &first, const thunderc_tensor &second) {
    int64_t bytes = elementBytes(first.dtype);
    for (int dim = 0; dim < first.ndim; ++dim) {
      if (first.shape[dim] == 1)
        continue;
      Dimension next = {first.shape[dim], strideOf(first, dim) * bytes,
                        strideOf(second, dim) * bytes};
      size_t place = count++;
      for (; place && std::abs(all[place - 1].first) < std::abs(next.first);
           --place)
        all[place] = all[place - 1];
      all[place] = next;
    }
  }

  /// Brings next to the last dimension the one along which the second tensor is
  /// densest. Returns false if that is the last itself.
  bool prepareTiles() {
    Dimension *densest =
        std::min_element(all, all + count, [](Dimension a, Dimension b) {
          return a.second != 0 &&
                 (b.second == 0 || std::abs(a.second) < std::abs(b.second));
        });
    if (densest + 1 >= all + count)
      return false;
    std::swap(*densest, all[count - 2]);
    return true;
  }

  std::span<const Dimension> get() const { return {all, count}; }

private:
  /// Enough, because the number of elements fits in 63 bits.
  Dimension all[64];
  size_t count = 0;
};
} // namespace

bool runtime::haveSameStrides(const thunderc_tensor &a,
                              const thunderc_tensor &b) {
  for (int dim = 0; dim < a.ndim; ++dim)
    if (strideOf(a, dim) != strideOf(b, dim) && a.shape[dim] != 1)
      return false;
  return true;
}

bool runtime::findExtent(const thunderc_tensor &tensor, uintptr_t &begin,
                         uintptr_t &end) {
  int64_t bytes = elementBytes(tensor.dtype), below = 0, above = bytes;
  for (int dim = 0; dim < tensor.ndim; ++dim) {
    int64_t reach;
    int64_t &side = strideOf(tensor, dim) < 0 ? below : above;
    if (__builtin_mul_overflow(tensor.shape[dim] - 1, strideOf(tensor, dim),
                               &reach) ||
        __builtin_mul_overflow(reach, bytes, &reach) ||
        __builtin_add_overflow(side, reach, &side))
      return false;
  }
  auto first = reinterpret_cast<uintptr_t>(firstElement(tensor));
  return !__builtin_add_overflow(first, below, &begin) &&
         !__builtin_add_overflow(first, above, &end);
}

bool runtime::mayOverlapItself(const thunderc_tensor &tensor) {
  Dimensions dimensions(tensor, tensor);
  int64_t covered = elementBytes(tensor.dtype);
  for (size_t index = dimensions.get().size(); index-- > 0;) {
    const Dimension &dimension = dimensions.get()[index];
    if (std::abs(dimension.first) < covered)
      return true;
    covered += (dimension.size - 1) * std::abs(dimension.first);
  }
  return false;
}

/// Does something to a row of elements of `bytes` each. False stops the walk.
using RowAction = bool (*)(char *first, const char *second, Dimension row,
                           int64_t bytes);

namespace {
struct Walk {
  RowAction action;
  int64_t bytes;
  /// Rows are cut into pieces of at most this many elements.
  int64_t piece;

  bool run(std::span<const Dimension> dimensions, char *first,
           const char *second) const;
};
} // namespace

bool Walk::run(std::span<const Dimension> dimensions, char *first,
               const char *second) const {
  Dimension outer =
      dimensions.size() > 1 ? dimensions.front() : Dimension{1, 0, 0};
  if (dimensions.size() > 2) {
    for (int64_t index = 0; index < outer.size; ++index)
      if (!run(dimensions.subspan(1), first + index * outer.first,
               second + index * outer.second))
        return false;
    return true;
  }
  Dimension row = dimensions.empty() ? outer : dimensions.back();
  for (int64_t begin = 0, length = 0; begin < row.size; begin += length) {
    length = std::min(piece, row.size - begin);
    for (int64_t index = 0; index < outer.size; ++index)
      if (!action(first + index * outer.first + begin * row.first,
                  second + index * outer.second + begin * row.second,
                  {length, row.first, row.second}, bytes))
        return false;
  }
  return true;
}

static bool forEachRow(const thunderc_tensor &first,
                       const thunderc_tensor &second, RowAction action) {
  // In a transposition, short pieces keep the second tensor's cache lines in
  // use.
  constexpr int64_t tileWidth = 64;
  Dimensions dimensions(first, second);
  Walk walk = {action, elementBytes(first.dtype),
               dimensions.prepareTiles() ? tileWidth : INT64_MAX};
  return walk.run(dimensions.get(), firstElement(first), firstElement(second));
}

static bool copyRow(char *to, const char *from, Dimension row, int64_t bytes) {
  // With a constant size, each memcpy is one load and one store.
  auto copyEach = [&](size_t size) __attribute__((always_inline)) {
    for (int64_t index = 0; index < row.size; ++index)
      memcpy(to + index * row.first, from + index * row.second, size);
  };
  if (row.first == bytes && row.second == bytes)
    memcpy(to, from, row.size * bytes);
  else if (bytes == 1)
    copyEach(1);
  else if (bytes == 2)
    copyEach(2);
  else if (bytes == 4)
    copyEach(4);
  else if (bytes == 8)
    copyEach(8);
  else
    copyEach(bytes);
  return true;
}

void runtime::copyElements(const thunderc_tensor &to,
                           const thunderc_tensor &from) {
  forEachRow(to, from, copyRow);
}

bool runtime::haveSameBits(const thunderc_tensor &a, const thunderc_tensor &b) {
  return forEachRow(
      a, b, [](char *first, const char *second, Dimension row, int64_t bytes) {
        for (int64_t index = 0; index < row.size; ++index)
          if (memcmp(first + index * row.first, second + index * row.second,
                     bytes) != 0)
            return false;
        return true;
      });
}

void runtime::flipSigns(const thunderc_tensor &tensor, uint32_t flags) {
  int64_t bytes = elementBytes(tensor.dtype), span = spanBytes(tensor);
  // A sign is the top bit of a number's last byte.
  auto flipEach = [&](int64_t end) {
    for (; end <= span; end += bytes)
      firstElement(tensor)[end - 1] ^= '\x80';
  };
  bool isComplex = tensor.dtype.code == THUNDERC_DTYPE_COMPLEX;
  bool negate = flags & THUNDERC_NEGATED;
  if (isComplex && negate)
    flipEach(bytes / 2);
  if (negate != (isComplex && flags & THUNDERC_CONJUGATED))
    flipEach(bytes);
}

bool runtime::restride(const thunderc_tensor &view, const thunderc_tensor &base,
                       const thunderc_tensor &actual, int64_t *strides,
                       int64_t &offset) {
  if (view.dtype.bits != base.dtype.bits || mayOverlapItself(base))
    return false;
  Dimensions dimensions(base, actual);
  int64_t reached[64] = {};
  // Splits a distance in `base` into steps along its dimensions, and gives the
  // distance in `actual`. Taken `times` times, no step may leave its dimension.
  auto translate = [&](int64_t distance, int64_t times, int64_t &translated) {
    translated = 0;
    int64_t *position = reached;
    for (const Dimension &dimension : dimensions.get()) {
      int64_t steps = distance / dimension.first;
      distance %= dimension.first;
      translated += steps * dimension.second;
      if ((*position++ += steps * times) >= dimension.size)
        return false;
    }
    return distance == 0;
  };

  int64_t bytes = elementBytes(view.dtype);
  for (int dim = 0; dim < view.ndim; ++dim) {
    int64_t stride = view.strides[dim] * bytes;
    if (view.shape[dim] > 1 && !translate(stride, view.shape[dim] - 1, stride))
      return false;
    strides[dim] = stride / bytes;
  }
  return translate(static_cast<int64_t>(view.byte_offset), 1, offset);
}
