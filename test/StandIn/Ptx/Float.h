//===- Float.h - Operands and results of float instructions -----*- C++ -*-===//

#ifndef THUNDERC_STANDIN_PTX_FLOAT_H
#define THUNDERC_STANDIN_PTX_FLOAT_H

#include "Ptx/Statement.h"

namespace standin {

/// The modifiers that float instructions have in common.
class FloatMode {
public:
  explicit FloatMode(Statement &statement);

  /// Reads an element of an operand: f32 as a float, the others as a double.
  Register read(Type type, Register operand, unsigned element = 0);
  /// The reverse: finishes a value of the kind that `read` gives, and sets an
  /// element of a register. A pair is set from its first element on.
  void write(Type type, Register target, Register value, unsigned element = 0);

  int rounding;
  bool flushes, saturates;

private:
  Register flush(Type type, Register value);

  Statement &s;
  Register firstElement = Sink;
};

/// The handler of a lambda for what FloatMode::read gives.
template <unsigned Arity, typename Lambda>
Instruction::Handler forFloat(Type type, Lambda lambda) {
  return type.bits == 32 ? uniform<float, Arity>(lambda)
                         : uniform<double, Arity>(lambda);
}

} // namespace standin

#endif // THUNDERC_STANDIN_PTX_FLOAT_H
