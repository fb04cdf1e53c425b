//===- Modes.h - What changes the meaning of the calls within ---*- C++ -*-===//

#ifndef THUNDERC_IMPORT_INTERPRETER_MODES_H
#define THUNDERC_IMPORT_INTERPRETER_MODES_H

#include "Interpreter/Autocast.h"
#include "Values/Batch.h"

namespace thunderc::importer {

struct Modes {
  Autocast autocast;
  /// One for each `vmap` that has begun, the outermost first.
  std::vector<Batch> batches;
};

/// Those at this point of the trace.
Modes &modes();

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_MODES_H
