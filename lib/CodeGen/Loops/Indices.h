//===- Indices.h - Code for integer expressions -----------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_INDICES_H
#define THUNDERC_CODEGEN_LOOPS_INDICES_H

#include "Element/Vectors.h"

#include "thunderc/Symbolic/Expr.h"

namespace thunderc {

/// Whether 32-bit arithmetic gives the expression's value.
bool fitsIn32Bits(const Expr &expr);

/// Computes an expression in integers of type `element`. The result is a vector
/// if any of the values that `variable` gives is. It is not asked for symbols,
/// which are left for `supplySymbols`.
mlir::Value emitIndex(Builder &b, const Expr &expr, mlir::Type element,
                      function_ref<mlir::Value(const Atom &)> variable);

/// Puts an i64 in the place of each symbol that emitIndex met within `root`.
/// `value` is called with the builder at that place.
void supplySymbols(Builder &b, mlir::Operation *root,
                   function_ref<mlir::Value(unsigned id)> value);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_LOOPS_INDICES_H
