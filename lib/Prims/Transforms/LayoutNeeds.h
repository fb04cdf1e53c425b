//===- LayoutNeeds.h - Where a layout shows in values -----------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_LAYOUTNEEDS_H
#define THUNDERC_PRIMS_TRANSFORMS_LAYOUTNEEDS_H

#include "thunderc/Runtime/LayoutNeed.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace thunderc::prims {

/// What the program needs of each argument's layout. It adds a check where a
/// symbolic size decides whether a write shows, and fails where a loop or a
/// branch does. The function must have its strides, and still its writes.
mlir::FailureOr<std::vector<runtime::LayoutNeed>>
secureLayouts(mlir::func::FuncOp function);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_TRANSFORMS_LAYOUTNEEDS_H
