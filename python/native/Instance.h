//===- Instance.h - A library, with one copy of its state -------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_INSTANCE_H
#define THUNDERC_PYTHON_INSTANCE_H

#include "Frameworks.h"
#include "thunderc/Loader/Loader.h"
#include "thunderc/Runtime/Values.h"

#include <optional>

namespace thunderc::python {

/// Raises the exception for a status that is not THUNDERC_OK.
[[noreturn]] void raise(thunderc_status status, const char *message);

inline bool isInNumpy(thunderc_dtype dtype) {
  return dtype.code != THUNDERC_DTYPE_BFLOAT && !runtime::isFloat8(dtype);
}

/// A tensor in the memory of `value`, which keeps `owner` alive. It is one of
/// PyTorch's if only that can hold it, and otherwise of `usual`.
Object borrowTensor(const thunderc_value &value, PyObject *owner,
                    const Framework &usual);

/// What the entries of one Python object share. It holds no Python object:
/// having several owners, it could not show one to the garbage collector.
class Instance : public std::enable_shared_from_this<Instance> {
public:
  /// Its state, if any, has the saved values.
  Instance(std::shared_ptr<LoadedLibrary> library, int threads);

  thunderc_context makeContext() const {
    return {.size = sizeof(thunderc_context),
            .threads = threads,
            .weights = library->weights(),
            .instance = handle.get()};
  }
  /// A further instance with the saved state, and random numbers of its own.
  std::shared_ptr<Instance> sibling();

  void reset();
  void copyTo(Instance &other);
  /// A dict of tensors that lie in the state's memory, and keep it alive.
  Object tensors();

  const std::shared_ptr<LoadedLibrary> library;
  const int threads;
  /// Where PyTorch last saw the state. That GPU's current stream is used.
  int gpu = host;
  /// Nothing until the user gives a seed.
  std::optional<thunderc_generator> generator;

private:
  void use(auto function);

  std::unique_ptr<thunderc_instance, void (*)(thunderc_instance *)> handle{
      nullptr, nullptr};
};

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_INSTANCE_H
