//===- Accumulator.h - A reduction in progress ------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_ACCUMULATOR_H
#define THUNDERC_CODEGEN_CPU_ACCUMULATOR_H

#include "Cpu/Kernel.h"

namespace thunderc::cpu {

/// Writes the arithmetic of one reduction. Each lane has a sum of its own.
///
/// A long sum has two levels, so that its error does not grow with its length:
/// *partial* sums of a few terms, and a *total* of those in f64.
class Accumulator {
public:
  /// `row`, if bound, replaces the tile axis's binding: it is one row of a
  /// tile.
  Accumulator(Kernel &k, kernel::ReduceOp op, int64_t lanes, Binding row = {})
      : op(op), k(&k), lanes(lanes), row(std::move(row)) {}

  Value start() const { return identity(dtype()); }
  Value add(Value partial, const Point &point) const;

  DType totalType() const;
  Value startTotal() const { return identity(totalType()); }
  Value addToTotal(Value total, Value partial) const;
  Value fromTotal(Value total) const;

  /// Makes the sum the reduction's value at a point outside its loops.
  void finish(Value sum, const Point &point) const;

  mutable kernel::ReduceOp op;

private:
  DType dtype() const { return prims::dtypeOf(op.getResult()); }
  Value identity(DType type) const;
  Value combine(Value a, Value b, DType type) const;
  Point atRow(const Point &point) const;

  Kernel *k;
  int64_t lanes;
  Binding row;
};

/// Runs reductions in registers over `axes`, and finishes them. In the loop,
/// `before` and `after` are called around the accumulation.
void accumulate(Kernel &k, const Point &point, ArrayRef<int64_t> axes,
                ArrayRef<Accumulator> accumulators,
                Loops::Visit before = nullptr, Loops::Visit after = nullptr);

} // namespace thunderc::cpu

#endif // THUNDERC_CODEGEN_CPU_ACCUMULATOR_H
