//===- Accumulator.h - A reduction in progress ------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_ACCUMULATOR_H
#define THUNDERC_CODEGEN_LOOPS_ACCUMULATOR_H

#include "Loops/Kernel.h"

namespace thunderc::codegen {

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

  DType dtype() const { return prims::dtypeOf(op.getResult()); }
  Value start() const { return identity(dtype()); }
  Value add(Value partial, const Point &point) const;

  DType totalType() const;
  Value startTotal() const { return identity(totalType()); }
  Value addToTotal(Value total, Value partial) const;
  Value fromTotal(Value total) const;

  Value combine(Value a, Value b) const { return combine(a, b, dtype()); }
  /// One value from the lanes, or a few, if they lie along a reduced axis.
  Value foldLanes(Value sum, int64_t left = 1) const;
  /// For a scan along the lanes: the inclusive prefix in each lane, and the
  /// carry for the next vector.
  std::pair<Value, Value> run(Value before, const Point &point) const;
  /// Makes the sum the reduction's value at a point outside its loops.
  void finish(Value sum, const Point &point) const;

  mutable kernel::ReduceOp op;

private:
  Value identity(DType type) const;
  Value combine(Value a, Value b, DType type) const;
  Point atRow(const Point &point) const;

  Kernel *k;
  int64_t lanes;
  Binding row;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_ACCUMULATOR_H
