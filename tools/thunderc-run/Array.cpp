//===- Array.cpp - A tensor that owns its memory --------------------------===//

#include "Array.h"
#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Strided.h"

#include <cstdlib>
#include <map>

using namespace thunderc;
using namespace thunderc::run;
using namespace thunderc::runtime;

Array::Array(const thunderc_tensor &layout)
    : shape(layout.shape, layout.shape + layout.ndim), strides(layout.ndim),
      memory(nullptr, free), view(layout) {
  for (int dim = 0; dim < layout.ndim; ++dim)
    strides[dim] = strideOf(layout, dim);
  view.shape = shape.data();
  view.strides = strides.data();
  view.byte_offset = 0;
  view.device = {THUNDERC_DEVICE_CPU, 0};
  size_t bytes = spanBytes(view);
  if (posix_memalign(&view.data, THUNDERC_ALIGNMENT, bytes + 1) != 0)
    throw std::bad_alloc();
  memory.reset(memset(view.data, 0, bytes));
}

Array::Array(const thunderc_tensor &layout, const thunderc_tensor &source)
    : Array(layout) {
  if (spanBytes(view) == 0)
    return;
  if (layout.dtype == source.dtype || isFloat8(layout.dtype) ||
      isFloat8(source.dtype)) {
    copyElements(view, source);
    return;
  }
  std::vector<double> values;
  forEachElement(source, [&](char *element) {
    values.push_back(loadElement(element, source.dtype).as.real);
  });
  forEachElement(view, [&, next = values.begin()](char *element) mutable {
    storeNumber(element, view.dtype, {.as = {.real = *next++}});
  });
}

thunderc_value run::loadElement(const char *element, thunderc_dtype dtype) {
  thunderc_value number = {.kind = numberKind(dtype)};
  loadNumber(number, element, dtype);
  return number;
}

static void visitFrom(const thunderc_tensor &tensor, int dim, char *first,
                      const std::function<void(char *)> &visit) {
  if (dim == tensor.ndim) {
    visit(first);
    return;
  }
  int64_t step = strideOf(tensor, dim) * elementBytes(tensor.dtype);
  for (int64_t index = 0; index < tensor.shape[dim]; ++index)
    visitFrom(tensor, dim + 1, first + index * step, visit);
}

void run::forEachElement(const thunderc_tensor &tensor,
                         const std::function<void(char *)> &visit) {
  visitFrom(tensor, 0, firstElement(tensor), visit);
}

thunderc_tensor run::layoutOf(const thunderc_value &value) {
  static const std::map<int32_t, thunderc_dtype> dtypes = {
      {THUNDERC_BOOL, {THUNDERC_DTYPE_BOOL, 8, 1}},
      {THUNDERC_INT, {THUNDERC_DTYPE_INT, 64, 1}},
      {THUNDERC_FLOAT, {THUNDERC_DTYPE_FLOAT, 64, 1}},
      {THUNDERC_COMPLEX, {THUNDERC_DTYPE_COMPLEX, 128, 1}}};
  return value.kind == THUNDERC_TENSOR
             ? value.as.tensor
             : thunderc_tensor{.dtype = dtypes.at(value.kind)};
}
