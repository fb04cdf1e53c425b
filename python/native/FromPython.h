//===- FromPython.h - Python objects as tagged values -----------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_FROMPYTHON_H
#define THUNDERC_PYTHON_FROMPYTHON_H

#include "Frameworks.h"

#include <memory_resource>
#include <span>
#include <string>
#include <vector>

namespace thunderc::python {

/// Makes the values of one call, and keeps alive all that they point to. A
/// tensor's `user` is its object. No data is copied.
///
/// An object that no value can express becomes THUNDERC_OTHER: the library
/// knows whether it matters, and what the argument is called.
class Converter {
public:
  /// Guards look at more: `requires_grad`, devices and dtypes.
  explicit Converter(bool forGuards) : forGuards(forGuards) {
    kept.reserve(16);
  }

  /// Zeroed.
  template <typename T>
  std::span<T> allocate(size_t count) {
    auto *items =
        static_cast<T *>(arena.allocate(count * sizeof(T), alignof(T)));
    std::uninitialized_value_construct_n(items, count);
    return {items, count};
  }

  /// Looks `depth` levels into the collections in `tuple`.
  std::span<thunderc_value> convertItems(PyObject *tuple, int depth);
  /// `object` is new, and of the framework that `framework` returned.
  void convertResult(thunderc_value &value, Object object);
  PyObject *keep(Object object) { return kept.emplace_back(std::move(object)); }

  /// What results should be made with: PyTorch if any tensor so far was its.
  const Framework &framework();
  bool sawTensor() const { return torch || sawOtherTensor; }

  /// The ordinal of the first GPU that a torch tensor was on, or `host`.
  int gpu = host;
  bool sawOtherGpuTensor = false;
  /// Has a torch tensor's `byte_offset` count from the start of its storage,
  /// which takes a call of Python's.
  bool keepsOffsets = false;

private:
  void convert(thunderc_value &value, PyObject *object, int depth);
  void convertInt(thunderc_value &value, PyObject *object);
  void convertCollection(thunderc_value &value, int32_t kind, Object tuple,
                         int depth);
  void convertDict(thunderc_value &value, PyObject *object, int depth);
  void convertTorch(thunderc_value &value, PyObject *object);
  void convertArray(thunderc_value &value, PyObject *object);
  void convertOther(thunderc_value &value, PyObject *object);
  void describe(thunderc_value &value, Object description);

  alignas(std::max_align_t) char buffer[2048];
  std::pmr::monotonic_buffer_resource arena{buffer, sizeof(buffer),
                                            std::pmr::new_delete_resource()};
  std::pmr::vector<Object> kept{&arena};
  const Torch *torch = nullptr;
  bool sawOtherTensor = false, forGuards;
};

inline PyObject *objectOf(const thunderc_value &tensor) {
  return static_cast<PyObject *>(const_cast<void *>(tensor.user));
}

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_FROMPYTHON_H
