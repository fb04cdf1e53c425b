//===- Control.h - Loops and branches over plain values ---------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_CONTROL_H
#define THUNDERC_CODEGEN_LOOPS_CONTROL_H

#include "Loops/Memory.h"

namespace thunderc::codegen {

using Values = SmallVector<Value>;

/// The body gets the counter and the values so far, and gives the next ones.
Values forRange(Builder &b, Value begin, Value end, int64_t step,
                ValueRange carried,
                function_ref<Values(Value, ValueRange)> body);
void forRange(Builder &b, Value begin, Value end, int64_t step,
              function_ref<void(Value)> body);

// A null condition always holds, and leaves no code.

/// Null if that can be proved.
Value isLess(Builder &b, const Point &point, const Expr &a, const Expr &limit);
Value both(Builder &b, Value first, Value second);
/// What the body gives if the condition holds, and otherwise `carried`.
Values ifThen(Builder &b, Value holds, ValueRange carried,
              function_ref<Values()> body);
void ifThen(Builder &b, Value holds, function_ref<void()> body);
void ifThenElse(Builder &b, Value holds, function_ref<void()> body,
                function_ref<void()> otherwise);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_CONTROL_H
