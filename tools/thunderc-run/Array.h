//===- Array.h - A tensor that owns its memory ------------------*- C++ -*-===//

#ifndef THUNDERC_RUN_ARRAY_H
#define THUNDERC_RUN_ARRAY_H

#include "thunderc/Runtime/Values.h"

#include <functional>
#include <memory>
#include <vector>

namespace thunderc::run {

class Array {
public:
  /// Zeros, with the dtype, sizes and strides of `layout`.
  explicit Array(const thunderc_tensor &layout);
  /// The elements of `source`, of the same sizes, converted to `layout`. Either
  /// the dtypes are equal, or both are floating-point.
  Array(const thunderc_tensor &layout, const thunderc_tensor &source);

  const thunderc_tensor &tensor() const { return view; }

private:
  std::vector<int64_t> shape, strides;
  std::unique_ptr<void, void (*)(void *)> memory;
  thunderc_tensor view;
};

/// The tensor in `value`; for a number, one with no data that could hold it.
thunderc_tensor layoutOf(const thunderc_value &value);

thunderc_value loadElement(const char *element, thunderc_dtype dtype);

/// Visits each element's address, in row-major order.
void forEachElement(const thunderc_tensor &tensor,
                    const std::function<void(char *)> &visit);

} // namespace thunderc::run

#endif // THUNDERC_RUN_ARRAY_H
