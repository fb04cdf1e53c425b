//===- Element.h - What each function does to an element --------*- C++ -*-===//
//
// Values are scalars or vectors of any power-of-two length, and never complex.
// No operation traps or gives poison, whatever its lanes hold.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_ELEMENT_ELEMENT_H
#define THUNDERC_CODEGEN_ELEMENT_ELEMENT_H

#include "Element/Lanes.h"

#include "thunderc/Prims/Function.h"

namespace thunderc {

/// What the code around an operation shows, and allows cheaper code for.
struct Hints {
  /// The operand is never above zero.
  bool isNotPositive = false;
  /// The first operand is a whole number from 0 to 255.
  bool isByte = false;
  /// The result is only added to 1, so its error need be small only beside 1.
  bool isAddedToOne = false;
  /// A NaN in the result is one that bf16 holds, so rounding cannot lose it.
  bool hasShortNans = false;

  bool operator==(const Hints &) const = default;
};

/// Emits eager PyTorch's arithmetic in the arith, math, vector and scf
/// dialects.
class ElementEmitter {
public:
  ElementEmitter(Builder &builder, InstructionSet &instructions)
      : builder(builder), instructions(instructions) {}

  /// The scalar type in registers: i1 for bool, and for the 16-bit floats an
  /// f32 that always holds one of their values.
  mlir::Type registerType(DType dtype);
  /// The scalar type in memory: i8 for bool, i16 for the 16-bit floats.
  mlir::Type storageType(DType dtype);
  mlir::Value fromStorage(mlir::Value stored, DType dtype);
  mlir::Value toStorage(mlir::Value value, DType dtype);

  /// `value` is an i64 or f64 attribute that is exact in `dtype`. The result
  /// has as many lanes as `shapedLike`.
  mlir::Value constant(mlir::Attribute value, DType dtype,
                       mlir::Type shapedLike);
  /// The operands have the same number of lanes.
  mlir::Value apply(Function function, DType operandType,
                    mlir::ValueRange operands, Hints hints = {});
  /// The same for a step of a reduction, in which either zero may win a tie.
  mlir::Value combine(Function function, DType dtype, mlir::Value a,
                      mlir::Value b);
  /// Eager's cast. A float that no integer can hold gives what it does on x86.
  mlir::Value convert(mlir::Value value, DType from, DType to,
                      Hints hints = {});
  /// The dtypes have the same size.
  mlir::Value bitcast(mlir::Value value, DType from, DType to);

  /// A value, for use in formulas.
  Lanes wrap(mlir::Value value) const { return {builder, instructions, value}; }

  Builder &builder;
  InstructionSet &instructions;
};

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_ELEMENT_H
