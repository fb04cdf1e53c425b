//===- Function.h - An entry, called from Python ----------------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_FUNCTION_H
#define THUNDERC_PYTHON_FUNCTION_H

#include "FromPython.h"
#include "Instance.h"

#include <map>

namespace thunderc::python {

/// Results are allocated by the arguments' framework and passed to the library,
/// so that they are ordinary tensors in every way.
class Function {
public:
  Function(std::shared_ptr<Instance> instance, const thunderc_signature &entry);

  Object call(PyObject *tuple);
  size_t workspaceSizeFor(PyObject *tuple) const;
  void takeVerdict() const;
  const thunderc_signature &signature() const { return entry; }
  bool isGuarded() const { return hasFlag(THUNDERC_GUARDED); }

  const std::shared_ptr<Instance> instance;
  /// The functions of custom operators by their names, or None.
  Object operators;
  /// How another process would load the library. None unless thunderc.load has.
  Object origin;

private:
  bool hasFlag(uint64_t flag) const { return signature().flags & flag; }

  struct Allocator {
    Object function, arguments;
    /// What it makes; with symbolic sizes, a call may need another.
    std::vector<int64_t> shape, strides;
  };
  struct Releaser {
    void operator()(thunderc_value *first) const { api->release(first, count); }
    const thunderc_library *api;
    size_t count;
  };
  using Results = std::unique_ptr<thunderc_value, Releaser>;
  struct Plan {
    Results results;
    size_t workspaceSize = 0;
  };

  thunderc_context makeContext() const {
    thunderc_context context = instance->makeContext();
    context.entry = name;
    return context;
  }
  Results makeResults(Converter &converter) const;
  Plan plan(Converter &converter,
            std::span<const thunderc_value> arguments) const;

  thunderc_status run(std::span<const thunderc_value> arguments,
                      std::span<thunderc_value> results,
                      thunderc_context &context);

  void survey(const thunderc_value &value, int level);
  int chooseGpu(Converter &converter) const;
  /// Makes the result with that index, or after the last one, a workspace.
  Object allocate(const Framework &framework, int gpu, size_t index,
                  const thunderc_value &like);
  void prepareGpu(Converter &converter, int gpu, size_t workspaceSize,
                  thunderc_context &context);
  Object deliverView(Converter &converter, thunderc_value &result,
                     size_t index);

  const LoadedLibrary &library;
  const thunderc_signature &entry;
  /// Null for the first entry, which spares each call the search.
  const char *name;
  /// How deeply the arguments are nested.
  int depth = 0;
  bool writesArguments = false, readsOffsets = false;
  /// Of all tensors, the state and the workspace.
  size_t bytes = 0;
  bool isQuick = false;
  bool isSymbolic;
  /// By framework and GPU. Each is made when first needed.
  std::map<std::pair<const Framework *, int>, std::vector<Allocator>>
      allocators;
};

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_FUNCTION_H
