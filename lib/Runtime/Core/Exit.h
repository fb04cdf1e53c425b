//===- Exit.h - Telling an exit from an unloading ---------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CORE_EXIT_H
#define THUNDERC_RUNTIME_CORE_EXIT_H

namespace thunderc::runtime {

/// Registers an `atexit` handler, once. Call it before using anything that a
/// destructor frees, but not at load: a handler registered that early might run
/// after the destructors.
void watchForExit();
/// For destructors. At exit, other threads may still be making calls, and the
/// GPU's driver may have shut down, so nothing should be freed.
bool isProcessExiting();

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CORE_EXIT_H
