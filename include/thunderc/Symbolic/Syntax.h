//===- Syntax.h - Expressions in MLIR's text --------------------*- C++ -*-===//

#ifndef THUNDERC_SYMBOLIC_SYNTAX_H
#define THUNDERC_SYMBOLIC_SYNTAX_H

#include "thunderc/Symbolic/Expr.h"

#include "mlir/IR/OpImplementation.h"

namespace thunderc {

/// The extents of the variables that an expression may name. The text gives a
/// variable's range once, where it is declared.
struct Variables {
  ArrayRef<Expr> axes, dynamics;
};

mlir::ParseResult parseExpr(mlir::AsmParser &parser, Expr &expr,
                            Variables variables = {});
/// Parses `[a, b, c]`.
mlir::ParseResult parseExprs(mlir::AsmParser &parser, Exprs &exprs,
                             Variables variables = {});

} // namespace thunderc

#endif // THUNDERC_SYMBOLIC_SYNTAX_H
