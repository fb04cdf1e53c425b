//===- Lanes.h - Formulas that emit themselves ------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_LANES_H
#define THUNDERC_CODEGEN_ELEMENT_LANES_H

#include "Element/InstructionSet.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <concepts>
#include <variant>

namespace thunderc {

class Operand;

/// A scalar or vector in the IR, whose operators emit operations. They follow
/// its type, and take integers to be signed.
class Lanes {
public:
  Lanes(Builder &builder, InstructionSet &instructions, mlir::Value value)
      : builderPointer(&builder), instructionSet(&instructions), value(value) {}

  operator mlir::Value() const { return value; }
  Builder &builder() const { return *builderPointer; }
  InstructionSet &instructions() const { return *instructionSet; }
  const InstructionSet::Features &features() const {
    return instructionSet->features;
  }
  mlir::Type type() const { return value.getType(); }
  bool isFloat() const;
  /// The bits in one lane.
  unsigned width() const;

  /// Another value of the same program.
  Lanes wrap(mlir::Value other) const {
    return {builder(), instructions(), other};
  }
  /// `operand`, as a constant of this type if it is a number.
  Lanes like(const Operand &operand) const;
  /// The value of every lane, if this is a float constant.
  std::optional<double> asFloatConstant() const;

  /// Emits `Op` on this and operands of the same type.
  template <typename Op, typename... Operands>
  Lanes emit(const Operands &...operands) const {
    return wrap(Op::create(builder(), value, like(operands).value...));
  }
  /// Emits the conversion `Op`, unless the lanes already have that type.
  template <typename Op>
  Lanes cast(mlir::Type element) const {
    mlir::Type result = withElement(type(), element);
    return result == type() ? *this
                            : wrap(Op::create(builder(), result, value));
  }
  Lanes resize(unsigned bits, bool isSigned) const;
  /// The same bits, as integers or as floats.
  Lanes bits() const;
  Lanes asFloats() const;
  /// A vector's bits, as integers of another width.
  Lanes regroup(unsigned bits) const;

  Lanes compare(mlir::arith::CmpFPredicate predicate,
                const Operand &other) const;
  Lanes compare(mlir::arith::CmpIPredicate predicate,
                const Operand &other) const;
  /// A scalar: whether any lane of this condition is true.
  mlir::Value any() const;

private:
  Builder *builderPointer;
  InstructionSet *instructionSet;
  mlir::Value value;
};

/// Lanes, or a number that takes the type of the lanes beside it.
class Operand {
public:
  Operand(Lanes lanes) : content(lanes) {}
  Operand(std::integral auto number) : content(static_cast<int64_t>(number)) {}
  Operand(std::floating_point auto number)
      : content(static_cast<double>(number)) {}

private:
  friend class Lanes;
  std::variant<Lanes, int64_t, double> content;
};

Lanes operator+(Lanes a, const Operand &b);
Lanes operator-(Lanes a, const Operand &b);
Lanes operator*(Lanes a, const Operand &b);
Lanes operator-(Lanes a);
/// For floats only.
Lanes operator/(Lanes a, const Operand &b);

Lanes operator&(Lanes a, const Operand &b);
Lanes operator|(Lanes a, const Operand &b);
Lanes operator^(Lanes a, const Operand &b);
Lanes operator<<(Lanes a, const Operand &b);
/// Shifts zeros in.
Lanes operator>>(Lanes a, const Operand &b);

Lanes operator<(Lanes a, const Operand &b);
Lanes operator>(Lanes a, const Operand &b);
Lanes isEqual(Lanes a, const Operand &b);
/// True where either is NaN.
Lanes differs(Lanes a, const Operand &b);
Lanes isNan(Lanes a);

Lanes select(Lanes condition, Lanes ifTrue, const Operand &ifFalse);
Lanes select(Lanes condition, double ifTrue, Lanes ifFalse);
/// These keep `x` on a tie or if either is NaN, as x86's instructions do.
Lanes atLeast(Lanes x, const Operand &bound);
Lanes atMost(Lanes x, const Operand &bound);

/// `usual`, unless a lane is `rare`: only then does the code of `general` run.
llvm::SmallVector<Lanes, 2>
unlessAny(Lanes rare, llvm::ArrayRef<Lanes> usual,
          llvm::function_ref<llvm::SmallVector<Lanes, 2>()> general);
Lanes unlessAny(Lanes rare, Lanes usual, llvm::function_ref<Lanes()> general);

// For floats only.
Lanes abs(Lanes x);
Lanes copySign(Lanes magnitude, Lanes sign);
/// a * b + c, rounded once if the target can.
Lanes mulAdd(Lanes a, const Operand &b, const Operand &c);

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_LANES_H
