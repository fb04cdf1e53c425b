//===- Vectors.h - Scalars and vectors alike --------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_VECTORS_H
#define THUNDERC_CODEGEN_ELEMENT_VECTORS_H

#include "mlir/IR/Builders.h"

namespace thunderc {

using Builder = mlir::ImplicitLocOpBuilder;

/// 1 for a scalar.
int64_t lanesOf(mlir::Value value);
/// The scalar type itself for one lane.
mlir::Type withLanes(mlir::Type type, int64_t lanes);
/// `element`, with as many lanes as `shaped` has.
mlir::Type withElement(mlir::Type shaped, mlir::Type element);

/// `number` in every lane. Integers wrap.
mlir::Value emitConstant(Builder &b, mlir::Type type, int64_t number);
mlir::Value emitConstant(Builder &b, mlir::Type type, double number);
inline mlir::Value integer(Builder &b, int64_t number, mlir::Type type) {
  return emitConstant(b, type, number);
}

/// Repeats a scalar; a vector is returned as it is.
mlir::Value broadcast(Builder &b, mlir::Value value, int64_t lanes);
/// `count` lanes from `first` on, wrapping around at the value's end.
mlir::Value someLanes(Builder &b, mlir::Value value, int64_t first,
                      int64_t count);
/// Vectors of one type, end to end. More lanes may follow them.
mlir::Value concatenate(Builder &b, llvm::ArrayRef<mlir::Value> pieces);
/// Applies a function of scalars to each lane.
mlir::Value
forEachLane(Builder &b, mlir::ValueRange operands,
            llvm::function_ref<mlir::Value(mlir::ValueRange)> apply);
/// Applies a function of vectors of exactly `lanes` lanes to any number of
/// them.
mlir::Value
forEachRegister(Builder &b, mlir::ValueRange operands, int64_t lanes,
                llvm::function_ref<mlir::Value(mlir::ValueRange)> apply);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_VECTORS_H
