//===- Control.h - The language of loops and branches -----------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_CONTROL_H
#define THUNDERC_CODEGEN_LOOPS_CONTROL_H

#include "Loops/Indices.h"

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::codegen {

using Values = SmallVector<Value>;

/// The body gets the counter and the values so far, and gives the next ones.
Values forRange(Builder &b, Value begin, Value end, int64_t step,
                ValueRange carried,
                function_ref<Values(Value, ValueRange)> body);
void forRange(Builder &b, Value begin, Value end, int64_t step,
              function_ref<void(Value)> body);

// A null condition always holds, and leaves no code.

Value both(Builder &b, Value first, Value second);
/// What one side or the other gives.
Values choose(Builder &b, Value holds, function_ref<Values()> ifTrue,
              function_ref<Values()> ifFalse);
/// What the body gives if the condition holds, and otherwise `carried`.
Values ifThen(Builder &b, Value holds, ValueRange carried,
              function_ref<Values()> body);
void ifThen(Builder &b, Value holds, function_ref<void()> body,
            function_ref<void()> otherwise = nullptr);

/// Variable 0 is the lane of a vector.
constexpr unsigned laneVariable = 0;

/// The integer variables that code may use: the counters of the open loops, and
/// what has been named. Expressions over them know their ranges, so a loop or a
/// branch whose outcome can be proved leaves no code.
class Scope {
public:
  using Body = function_ref<void(const Expr &)>;
  using Step = function_ref<Values(const Expr &, ValueRange)>;

  Scope(Builder &b, mlir::Type indexType)
      : counters(1), indexType(indexType), builder(&b) {}

  /// In the counters' type, unless another is given.
  Value emit(const Expr &expr, mlir::Type type = nullptr) const;
  /// A new variable for a value that is below `extent`.
  Expr addCounter(Value value, const Expr &extent);
  /// The same for a value from 0 to `most`.
  Expr name(Value value, int64_t most);
  /// Computes here, once, an expression that is not negative.
  Expr name(const Expr &expr);
  /// The same for one that is below `extent`.
  Expr name(const Expr &expr, const Expr &extent);
  /// The same, and LLVM cannot compute it again inside an inner loop.
  Expr freeze(const Expr &expr, const Expr &extent);

  /// Loops from `begin` up to `end`, which is at most `extent`.
  Values repeat(const Expr &begin, const Expr &end, const Expr &extent,
                ValueRange carried, Step body);
  void repeat(const Expr &begin, const Expr &end, const Expr &extent,
              Body body);
  /// The same from 0.
  Values repeat(const Expr &count, ValueRange carried, Step body);
  void repeat(const Expr &count, Body body);

  /// Null if that can be proved.
  Value isLess(const Expr &a, const Expr &limit) const;
  void ifLess(const Expr &a, const Expr &limit,
              function_ref<void()> body) const {
    ifThen(*builder, isLess(a, limit), body);
  }
  Values ifLess(const Expr &a, const Expr &limit, ValueRange carried,
                function_ref<Values()> body) const {
    return ifThen(*builder, isLess(a, limit), carried, body);
  }

  /// The values of the variables.
  SmallVector<Value> counters;
  /// Their type: i64, or i32 where that is faster and enough.
  mlir::Type indexType;

private:
  Builder *builder;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_CONTROL_H
