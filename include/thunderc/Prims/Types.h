//===- Types.h - The prims dialect, its type and attributes -----*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TYPES_H
#define THUNDERC_PRIMS_TYPES_H

#include "thunderc/Prims/Function.h"
#include "thunderc/Prims/Strides.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/Support/Error.h"

#include "thunderc/Prims/Dialect.h.inc"
#include "thunderc/Prims/Enums.h.inc"

namespace thunderc::prims::detail {
struct ExprsAttrStorage;
} // namespace thunderc::prims::detail

#define GET_TYPEDEF_CLASSES
#include "thunderc/Prims/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "thunderc/Prims/Attrs.h.inc"

namespace thunderc {
using mlir::Operation;
using mlir::Value;
using mlir::ValueRange;

/// The elementwise prim that combines two values.
Function functionOf(Combiner combiner);
/// The scalar that combining with changes nothing.
mlir::Attribute identityOf(Combiner combiner, DType dtype,
                           mlir::MLIRContext *context);

/// A number as `prims.full` holds it: converted to the dtype as a cast would.
mlir::Attribute scalarAttr(int64_t value, DType dtype,
                           mlir::MLIRContext *context);
mlir::Attribute scalarAttr(double value, DType dtype,
                           mlir::MLIRContext *context);

mlir::ParseResult parseFunction(mlir::AsmParser &parser,
                                mlir::IntegerAttr &function);
void printFunction(mlir::AsmPrinter &printer, Operation *,
                   mlir::IntegerAttr function);

namespace prims {
/// The type, or why no tensor can have these sizes and strides.
llvm::Expected<TensorType>
checkedType(mlir::MLIRContext *context, DType dtype, ArrayRef<Expr> sizes,
            const std::optional<Exprs> &strides = {});

inline TensorType typeOf(Value tensor) {
  return llvm::cast<TensorType>(tensor.getType());
}
inline ArrayRef<Expr> sizesOf(Value tensor) {
  return typeOf(tensor).getSizes();
}
inline DType dtypeOf(Value tensor) { return typeOf(tensor).getDtype(); }
/// Contiguous, if the type has no strides.
Exprs stridesOf(Value tensor);
} // namespace prims
} // namespace thunderc

#endif // THUNDERC_PRIMS_TYPES_H
