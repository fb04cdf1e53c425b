//===- Values.h - Reading the C interface's values --------------*- C++ -*-===//
//
// For both sides of the interface. Nothing here needs the C++ library at run
// time.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_VALUES_H
#define THUNDERC_RUNTIME_VALUES_H

#include "thunderc/thunderc.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <span>
#include <string_view>

inline bool operator==(thunderc_dtype a, thunderc_dtype b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

namespace thunderc::runtime {

/// NumPy's letter for each dtype code, in the place of that code.
constexpr std::string_view numpyKinds = "iuf  cb";

inline int64_t elementBytes(thunderc_dtype dtype) { return dtype.bits / 8; }

inline bool isFloat8(thunderc_dtype dtype) {
  return (dtype.code == THUNDERC_DTYPE_FLOAT8_E4M3FN ||
          dtype.code == THUNDERC_DTYPE_FLOAT8_E5M2) &&
         dtype.bits == 8 && dtype.lanes == 1;
}

inline bool isInexact(thunderc_dtype dtype) {
  return dtype.code == THUNDERC_DTYPE_FLOAT ||
         dtype.code == THUNDERC_DTYPE_BFLOAT ||
         dtype.code == THUNDERC_DTYPE_COMPLEX;
}

/// The kind of value that holds an element of `dtype`.
inline int32_t numberKind(thunderc_dtype dtype) {
  if (isInexact(dtype))
    return dtype.code == THUNDERC_DTYPE_COMPLEX ? THUNDERC_COMPLEX
                                                : THUNDERC_FLOAT;
  return dtype.code == THUNDERC_DTYPE_BOOL ? THUNDERC_BOOL : THUNDERC_INT;
}

/// PyTorch's name for it, less `torch.`.
inline std::array<char, 40> dtypeName(thunderc_dtype dtype) {
  static constexpr const char *codes[] = {"int",    "uint",    "float", nullptr,
                                          "bfloat", "complex", "bool"};
  bool isE5m2 = dtype.code == THUNDERC_DTYPE_FLOAT8_E5M2;
  const char *code =
      dtype.code < std::size(codes) ? codes[dtype.code] : nullptr;
  std::array<char, 40> name;
  if (isFloat8(dtype))
    snprintf(name.data(), name.size(), "float8_%s", isE5m2 ? "e5m2" : "e4m3fn");
  else if (!code || dtype.lanes != 1)
    snprintf(name.data(), name.size(), "(code %d, bits %d, lanes %d)",
             dtype.code, dtype.bits, dtype.lanes);
  else if (dtype.code == THUNDERC_DTYPE_BOOL && dtype.bits == 8)
    snprintf(name.data(), name.size(), "%s", code);
  else
    snprintf(name.data(), name.size(), "%s%d", code, dtype.bits);
  return name;
}

inline bool isOnGpu(const thunderc_tensor &tensor) {
  return tensor.device.type == THUNDERC_DEVICE_CUDA;
}

inline std::span<const int64_t> shapeOf(const thunderc_tensor &tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

inline int64_t strideOf(const thunderc_tensor &tensor, int dim) {
  if (tensor.strides)
    return tensor.strides[dim];
  int64_t stride = 1;
  for (int64_t size : shapeOf(tensor).subspan(dim + 1))
    stride *= size;
  return stride;
}

inline char *firstElement(const thunderc_tensor &tensor) {
  return static_cast<char *>(tensor.data) + tensor.byte_offset;
}

/// How much memory a tensor with no negative stride needs.
inline int64_t spanBytes(const thunderc_tensor &tensor) {
  int64_t last = 0;
  for (int dim = 0; dim < tensor.ndim; ++dim) {
    if (tensor.shape[dim] == 0)
      return 0;
    last += (tensor.shape[dim] - 1) * strideOf(tensor, dim);
  }
  return (last + 1) * elementBytes(tensor.dtype);
}

/// Whether a struct that starts with its `size` is recent enough to have the
/// field.
template <typename Struct, typename Field>
bool covers(const Struct *value, Field Struct::*field) {
  return static_cast<size_t>(
             reinterpret_cast<const char *>(&(value->*field) + 1) -
             reinterpret_cast<const char *>(value)) <= value->size;
}

inline std::span<const thunderc_size>
sizesOf(const thunderc_signature &signature) {
  return {signature.sizes, signature.num_sizes};
}

inline bool isCollection(const thunderc_value &value) {
  return value.kind >= THUNDERC_SLICE && value.kind <= THUNDERC_DICT;
}

/// Empty unless `value` is a collection.
inline std::span<const thunderc_value> itemsOf(const thunderc_value &value) {
  if (!isCollection(value))
    return {};
  return {value.as.collection.items, value.as.collection.count};
}

/// The item of `given` that stands for item `index` of `expected`: the one in
/// the same place, or in a dict, the one with the same key. Null if none does.
inline const thunderc_value *matchingItem(const thunderc_value &given,
                                          const thunderc_value &expected,
                                          size_t index) {
  std::span items = itemsOf(given);
  if (given.kind != THUNDERC_DICT)
    return index < items.size() ? &items[index] : nullptr;
  char digits[24];
  const char *key = itemsOf(expected)[index].name;
  uint32_t isInt = expected.kind == THUNDERC_DICT ? 0 : THUNDERC_INT_KEY;
  if (isInt) {
    snprintf(digits, sizeof(digits), "%zu", index);
    key = digits;
  }
  // The order is usually the same, so the search starts at `index`.
  for (size_t step = 0; step < items.size(); ++step) {
    const thunderc_value &item = items[(index + step) % items.size()];
    if (item.name && (item.flags & THUNDERC_INT_KEY) == isInt &&
        strcmp(item.name, key) == 0)
      return &item;
  }
  return nullptr;
}

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_VALUES_H
