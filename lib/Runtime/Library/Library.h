//===- Library.h - What the C interface's functions share -------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_LIBRARY_LIBRARY_H
#define THUNDERC_RUNTIME_LIBRARY_LIBRARY_H

#include "Calling/Invocation.h"

namespace thunderc::runtime {

/// The variant for this CPU. The C interface has no handle, so its functions
/// find the library here.
inline const Library *chosen;

/// Checks the CPU and any driver, and finds the weights.
thunderc_status openMachine(Call &call);

/// Only the descriptor of a library with state refers to these, so the linker
/// drops their code from any other.
struct InstanceFunctions {
  /// Fills in the part of the C interface that has to do with state.
  void (*install)(thunderc_library &interface);
  /// Invocation::run, with the context's instance.
  thunderc_status (*run)(Invocation &call);
  /// Frees the library's own instance.
  void (*unload)();
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_LIBRARY_LIBRARY_H
