//===- Accumulator.cpp - A reduction in progress --------------------------===//

#include "Loops/Accumulator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace vector = mlir::vector;

Value Accumulator::identity(DType type) const {
  return k->elements.constant(
      identityOf(op.getCombiner(), type, op.getContext()), type,
      withLanes(k->b.getI64Type(), lanes));
}

Value Accumulator::combine(Value a, Value b, DType type) const {
  return k->elements.combine(functionOf(op.getCombiner()), type, a, b);
}

Point Accumulator::atRow(const Point &point) const {
  Point result = point;
  if (row.id != 0)
    result.axes[k->schedule.getTileAxis()] = row;
  return result;
}

Value Accumulator::add(Value partial, const Point &point) const {
  auto operand = [&](Value value) {
    value = broadcast(k->b, k->body.valueAt(value, atRow(point)),
                      point.vector().lanes);
    // The last vector of a row may be shorter than the accumulator.
    return someLanes(k->b, value, 0, std::max(lanes, lanesOf(value)));
  };
  Value term = operand(op.getValue());
  Value sum = op.getFactor()
                  ? k->elements.apply(Function::Fma, dtype(),
                                      {term, operand(op.getFactor()), partial})
                  : combine(partial, term, dtype());
  int64_t axis = k->schedule.getAxis();
  if (llvm::is_contained(op.getAxes(), axis))
    if (Value mask = laneMask(k->b, point.axes[axis].count, lanes))
      return mlir::arith::SelectOp::create(k->b, mask, sum, partial);
  return sum;
}

DType Accumulator::totalType() const {
  return op.getCombiner() == Combiner::Sum && is(dtype(), Floats) ? DType::F64
                                                                  : dtype();
}

Value Accumulator::addToTotal(Value total, Value partial) const {
  return combine(total, k->elements.convert(partial, dtype(), totalType()),
                 totalType());
}

Value Accumulator::fromTotal(Value total) const {
  return k->elements.convert(total, totalType(), dtype());
}

Value Accumulator::foldLanes(Value sum, int64_t left) const {
  if (llvm::is_contained(op.getAxes(), k->schedule.getAxis()))
    for (int64_t half = lanes / 2; half >= left; half /= 2) {
      Value low = someLanes(k->b, sum, 0, half);
      sum = combine(low, someLanes(k->b, sum, half, half), dtype());
    }
  return sum;
}

std::pair<Value, Value> Accumulator::run(Value before,
                                         const Point &point) const {
  int64_t live = point.vector().lanes;
  Value terms = someLanes(
      k->b, broadcast(k->b, k->body.valueAt(op.getValue(), point), live), 0,
      lanes);
  auto shuffle = [&](Value from, auto sourceOf) -> Value {
    return vector::ShuffleOp::create(
        k->b, from, start(), llvm::map_to_vector(llvm::seq(lanes), sourceOf));
  };
  // The upper half of each block takes in the last lane of the lower.
  for (int64_t half = 1; half < live; half *= 2)
    terms = combine(shuffle(terms,
                            [&](int64_t lane) {
                              return (lane & half) != 0 ? (lane & -half) - 1
                                                        : lanes + lane;
                            }),
                    terms);
  int64_t last = point.vector().count.asConstant().value_or(live) - 1;
  return {someLanes(k->b, combine(before, terms), 0, live),
          combine(before, shuffle(terms, [&](int64_t) { return last; }))};
}

void Accumulator::finish(Value sum, const Point &point) const {
  k->body.define(op, atRow(point), sum);
}
