//===- NamedEntries.h - The entries that users call -------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_ENTRIES_NAMEDENTRIES_H
#define THUNDERC_DRIVER_ENTRIES_NAMEDENTRIES_H

#include "thunderc/Prims/Entry.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc {

/// Leaves out the library's own entries, which look after its state.
inline SmallVector<mlir::func::FuncOp> namedEntriesOf(mlir::ModuleOp module) {
  SmallVector<mlir::func::FuncOp> named;
  for (mlir::Operation *entry : entriesOf(module))
    if (!Signature::of(entry).name.empty())
      named.push_back(cast<mlir::func::FuncOp>(entry));
  return named;
}

} // namespace thunderc

#endif // THUNDERC_DRIVER_ENTRIES_NAMEDENTRIES_H
