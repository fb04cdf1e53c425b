//===- Imitations.h - Eager's views that are copies here --------*- C++ -*-===//
//
// No strides can express `conj` or a view as a dtype of another size, so these
// *imitated views* are computed as copies. A later write to the view or to its
// base would show the difference, and is refused.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_VALUES_IMITATIONS_H
#define THUNDERC_IMPORT_VALUES_IMITATIONS_H

#include "Values/Tensor.h"

namespace thunderc::importer {

/// Why a tensor must not be written.
struct Imitation {
  /// The trace's call that took the view.
  std::string operation;
  /// Whether the tensor is the copy, rather than the base that it was taken of.
  bool isView = false;
};

/// The current program's imitated views and their bases, by ownerOf.
struct Imitations {
  llvm::DenseMap<mlir::Value, Imitation> byOwner;
  /// Whether one of the bases is an argument of the program.
  bool ofArgument = false;
};
Imitations &imitations();

bool isImitatedView(mlir::Value tensor);
/// Applies the restrictions on `from` to `to`, which is the same tensor in
/// eager, as a branch's result is the tensor that the branch returned.
void inheritImitation(mlir::Value from, mlir::Value to);
/// Refuses a tensor that is not where eager has it in memory.
void requireEagersLayout(const Tensor &x);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_IMITATIONS_H
