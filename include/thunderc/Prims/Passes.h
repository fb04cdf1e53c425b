//===- Passes.h - Passes over the prims dialect -----------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_PASSES_H
#define THUNDERC_PRIMS_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace thunderc::prims {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunderc/Prims/Passes.h.inc"

/// Makes a function's type agree with its arguments and what it returns.
inline void updateType(mlir::func::FuncOp function) {
  mlir::Block &body = function.front();
  function.setType(
      mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(),
                              body.getTerminator()->getOperandTypes()));
}
} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_PASSES_H
