//===- Roots.h - Which tensors go to memory ---------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_LOWERING_ROOTS_H
#define THUNDERC_KERNEL_LOWERING_ROOTS_H

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseSet.h"

namespace thunderc::kernel {

struct TargetTraits;

/// The values in `body` that get a buffer: the `wanted` ones, and those that
/// cannot or should not be computed inside their users. If `eager`, that is all
/// but views and constants.
llvm::DenseSet<mlir::Value> findRoots(mlir::Block &body,
                                      llvm::DenseSet<mlir::Value> wanted,
                                      bool eager, const TargetTraits &traits);

/// Whether a `cat` has so many pieces that each is better stored on its own.
bool isWideCat(mlir::Operation *op);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_LOWERING_ROOTS_H
