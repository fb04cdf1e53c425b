//===- Point.h - Where in its loops a kernel's code stands ------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_POINT_H
#define THUNDERC_CODEGEN_LOOPS_POINT_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::codegen {

/// In positions, variable 0 is the lane of a vector, and the others count the
/// steps of the open loops.
constexpr unsigned laneVariable = 0;

/// The value of one axis in one loop body.
struct Binding {
  /// Tells bindings apart; 0 for an axis that is not bound.
  unsigned id = 0;
  /// The first position, and how many follow it in this step.
  Expr start, count = 1;
  /// The number of the step along the axis.
  Expr step;
  /// More than 1 if the positions are the first lanes of a vector.
  int64_t lanes = 1;
  /// What depends on no deeper binding is computed here.
  mlir::Block *block = nullptr;

  Expr position() const {
    return lanes == 1 ? start : start + Expr::axis(laneVariable, count);
  }
};

/// The steps that a loop over an axis is to take; all of them, by default.
struct Limits {
  Value begin, end;
  bool isOneStep = false;
  int64_t stride = 1;
};

struct Point {
  Point(int64_t rank, mlir::Type indexType)
      : axes(rank), limits(rank), counters(1), indexType(indexType) {}

  /// Makes a new variable for a value that is below `extent`.
  Expr addCounter(Value value, const Expr &extent) {
    counters.push_back(value);
    return Expr::axis(counters.size() - 1, extent);
  }

  /// The binding that has lanes, or else one that is not bound.
  Binding vector() const {
    const auto *found =
        llvm::find_if(axes, [](const Binding &axis) { return axis.lanes > 1; });
    return found == axes.end() ? Binding() : *found;
  }
  /// An expression over the nest's axes, in terms of lanes and counters.
  Expr locate(const Expr &expr) const {
    return expr.substituteAxes(
        llvm::map_to_vector(axes, std::mem_fn(&Binding::position)));
  }

  SmallVector<Binding, 4> axes;
  SmallVector<Limits, 4> limits;
  /// The values of the variables.
  SmallVector<Value> counters;
  /// The counters' type: i64, or i32 where that is faster and enough.
  mlir::Type indexType;
  /// Which copy of an unrolled loop this is in.
  int64_t turn = 0;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_POINT_H
