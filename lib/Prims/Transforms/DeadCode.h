//===- DeadCode.h - Removing what nothing depends on ------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_DEADCODE_H
#define THUNDERC_PRIMS_TRANSFORMS_DEADCODE_H

#include "mlir/IR/Block.h"

namespace thunderc::prims {

/// Erases the ops, carries and results of branches that reach no result of the
/// function and no effect. A carry that only feeds itself is dead.
void eraseDeadCode(mlir::Block &body);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_TRANSFORMS_DEADCODE_H
