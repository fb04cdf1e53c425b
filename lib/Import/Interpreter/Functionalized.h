//===- Functionalized.h - The arguments of auto_functionalized --*- C++ -*-===//
//
// Decomposing an export wraps an operator that writes in `auto_functionalized`,
// which returns updated copies instead. All arguments become keywords, and a
// written one is described as a view of one of `_all_bases`.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_INTERPRETER_FUNCTIONALIZED_H
#define THUNDERC_IMPORT_INTERPRETER_FUNCTIONALIZED_H

#include "Table/Schema.h"

namespace thunderc::importer {

struct Unwrapped {
  /// The wrapped operator's own.
  Arguments arguments;
  /// The tensors that the written arguments are views of. The wrapper returns
  /// them after the operator's results.
  SmallVector<Object, 2> bases;
};

/// With `clones`, the bases are new copies, which the operator may write to.
Unwrapped unwrapArguments(const Schema &schema, const Arguments &given,
                          bool clones);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_INTERPRETER_FUNCTIONALIZED_H
