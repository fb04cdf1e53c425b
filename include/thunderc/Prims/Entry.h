//===- Entry.h - The functions of a library ---------------------*- C++ -*-===//
//
// Entry.td explains entries and their aliased variants.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_ENTRY_H
#define THUNDERC_PRIMS_ENTRY_H

#include "thunderc/Prims/Signature.h"

namespace thunderc {

/// The functions that have a signature, in the order in which users see them.
SmallVector<mlir::Operation *> entriesOf(mlir::ModuleOp module);
/// `function` itself if it is an entry, and the entry if it is an aliased
/// variant. Otherwise null.
mlir::Operation *entryOf(mlir::Operation *function);

/// Whether this is an aliased variant, whose buffers may be the same memory.
bool mayAlias(mlir::Operation *function);
/// Null if the entry has none.
mlir::Operation *aliasedVariantOf(mlir::Operation *entry);
/// Names a copy of an entry, marks it as the aliased variant, and inserts it.
void addAliasedVariant(mlir::Operation *entry, mlir::Operation *copy);

/// Whether a buffer is one of its entry's results.
bool isResultSlot(mlir::Value buffer);

/// A function's `#entry.code`: what the runtime has to know of its code.
struct CodeInfo {
  Expr workspaceBytes;
  /// By slot: the bytes that kernels rely on, or 0 for the dtype's. The list
  /// may end early.
  SmallVector<unsigned> alignments;
  /// The slots that the function never touches.
  SmallVector<unsigned> unused;
  bool hasLoop = false, isRandom = false;

  static CodeInfo of(mlir::Operation *function);
  void write(mlir::Operation *function) const;
};

/// Has the runtime align those of the buffers that are a function's arguments.
void requireAlignment(ArrayRef<mlir::Value> buffers, unsigned bytes);

} // namespace thunderc

#endif // THUNDERC_PRIMS_ENTRY_H
