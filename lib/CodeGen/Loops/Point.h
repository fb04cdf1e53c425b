//===- Point.h - A position in a kernel's loops -----------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_POINT_H
#define THUNDERC_CODEGEN_LOOPS_POINT_H

#include "Loops/Control.h"

namespace thunderc::codegen {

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

/// A scope, with the positions that it has along a nest's axes.
struct Point : Scope {
  Point(Builder &b, int64_t rank, mlir::Type indexType)
      : Scope(b, indexType), axes(rank), limits(rank) {}

  /// The binding that has lanes, or else one that is not bound.
  Binding vector() const {
    const auto *found =
        llvm::find_if(axes, [](const Binding &axis) { return axis.lanes > 1; });
    return found == axes.end() ? Binding() : *found;
  }
  /// The step along an axis, counted from the first that its limits allow.
  Expr localStep(int64_t axis) {
    Value first = limits[axis].begin;
    return axes[axis].step - (first ? name(first, Range::highest) : 0);
  }
  /// An expression over the nest's axes, in terms of lanes and counters.
  Expr locate(const Expr &expr) const {
    return expr.substituteAxes(
        llvm::map_to_vector(axes, std::mem_fn(&Binding::position)));
  }

  SmallVector<Binding, 4> axes;
  SmallVector<Limits, 4> limits;
  /// Which copy of an unrolled loop this is in.
  int64_t copy = 0;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_POINT_H
