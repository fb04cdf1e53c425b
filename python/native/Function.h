// H A loaded library, called from Python

#ifndef THUNDERC_PYTHON_FUNCTION_H
#define THUNDERC_PYTHON_FUNCTION_H

#include "FromPython.h"
#include "thunderc/Loader/Loader.h"

#include <map>

namespace thunderc::python {

/// Results are allocated by the arguments' framework and passed to the library,
/// so that they are ordinary tensors in every way.
class Function {
public:
  Function(const std::string &path, int threads);

  Object call(PyObject *tuple);
  const thunderc_signature &signature() const {
    return *library.api().signature;
  }

private:
  struct Allocator {
    Object function, arguments;
  };

  void survey(const thunderc_value &value, int level);
  Object allocate(const Framework &framework, size_t result);
  Object deliverView(Converter &converter, thunderc_value &result,
                     size_t index);

  LoadedLibrary library;
  int threads;
  /// How deeply the arguments are nested.
  int depth = 0;
  bool writesArguments = false;
  /// Of all tensors, and the workspace.
  size_t bytes = 0;
  /// One for each result, made when first needed.
  std::map<const Framework *, std::vector<Allocator>> allocators;
};

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_FUNCTION_H
