//===- Windows.h - Sliding windows over the last dimensions -----*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_WINDOWS_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_WINDOWS_H

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// Along one dimension, element k of window w is element
/// `w * stride + k * dilation - padding` of the input.
struct Window {
  Expr size;
  int64_t stride;
  Expr padding;
  int64_t dilation;

  /// From the first element to the last.
  Expr span() const { return (size - 1) * dilation + 1; }
};

class Windows {
public:
  /// Each list has `rank` items, or one for all dimensions.
  Windows(int64_t rank, ArrayRef<Expr> sizes, ArrayRef<int64_t> strides,
          ArrayRef<Expr> padding, ArrayRef<int64_t> dilations);

  int64_t rank() const { return std::ssize(list); }
  const Window &operator[](int64_t dim) const { return list[dim]; }
  Window &operator[](int64_t dim) { return list[dim]; }
  Exprs sizes() const;
  /// How many windows fit along each of the last dimensions of `shape`. With
  /// `ceilMode` the last one may overhang.
  Exprs counts(ArrayRef<Expr> shape, bool ceilMode = false) const;
  /// Without the elements that are past the input's end in every window.
  Windows within(ArrayRef<Expr> shape) const;

  /// [..., input...] to [..., counts..., sizes...], with `fill` outside.
  Tensor unfold(const Tensor &x, ArrayRef<Expr> counts,
                const Tensor &fill = 0) const;
  /// The adjoint of `unfold`: each element sums its places in the windows.
  Tensor fold(const Tensor &windows, ArrayRef<Expr> inputSizes) const;

private:
  SmallVector<Window, 3> list;
};

/// `list`, with one item standing for all `rank` dimensions.
template <typename T>
SmallVector<T, 4> perDimension(StringRef name, ArrayRef<T> list, int64_t rank) {
  require(list.size() == 1 || std::ssize(list) == rank,
          "expected {0} to be one integer or a list of {1}, but got {2}", name,
          rank, list);
  return list.size() == 1 ? SmallVector<T, 4>(rank, list[0])
                          : SmallVector<T, 4>(list);
}

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_WINDOWS_H
