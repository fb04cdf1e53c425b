//===- Checks.h - Checks that the host does not stop for --------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CHECKS_H
#define THUNDERC_KERNEL_CHECKS_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Marks a `check` after which the program may go on even if it has failed.
constexpr llvm::StringLiteral deferredAttrName = "deferred";

/// The op, if it is such a check. It may be null.
inline CheckOp asDeferredCheck(Operation *op) {
  auto check = llvm::dyn_cast_if_present<CheckOp>(op);
  return check && op->hasAttr(deferredAttrName) ? check : nullptr;
}

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CHECKS_H
