//===- Accumulator.cpp - A reduction in progress --------------------------===//

#include "Cpu/Accumulator.h"
#include "Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::cpu;
using namespace thunderc::kernel;
namespace vector = mlir::vector;

/// The terms in one lane's partial sum. A product's totals do not fit in
/// registers, so it goes to them as seldom as BLAS does.
static constexpr int64_t termsPerSum = 64, termsPerProduct = 1024;

Value Accumulator::identity(DType type) const {
  return k->elements.constant(
      identityOf(op.getCombiner(), type, op.getContext()), type,
      withLanes(k->b.getI64Type(), lanes));
}

Value Accumulator::combine(Value a, Value b, DType type) const {
  return k->elements.apply(functionOf(op.getCombiner()), type, {a, b});
}

Point Accumulator::atRow(const Point &point) const {
  Point result = point;
  if (row.id != 0)
    result.axes[k->schedule.getTileAxis()] = row;
  return result;
}

/// Some lanes of a vector, from `first` on and round again.
static Value someLanes(Builder &b, Value value, int64_t first, int64_t count) {
  if (count == 1)
    return vector::ExtractOp::create(b, value, first);
  return vector::ShuffleOp::create(
      b, value, value, llvm::map_to_vector(llvm::seq(count), [&](int64_t lane) {
        return (first + lane) % lanesOf(value);
      }));
}

Value Accumulator::add(Value partial, const Point &point) const {
  auto operand = [&](Value value) {
    value = broadcast(k->b, k->body.valueAt(value, atRow(point)),
                      point.vector().lanes);
    // The last vector of a row may be shorter than the accumulator.
    if (lanesOf(value) > 1 && lanesOf(value) < lanes)
      return someLanes(k->b, value, 0, lanes);
    return broadcast(k->b, value, lanes);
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

void Accumulator::finish(Value sum, const Point &point) const {
  if (llvm::is_contained(op.getAxes(), k->schedule.getAxis()))
    for (int64_t half = lanes / 2; half > 0; half /= 2) {
      Value low = someLanes(k->b, sum, 0, half);
      sum = combine(low, someLanes(k->b, sum, half, half), dtype());
    }
  k->body.define(op, atRow(point), sum);
}

void cpu::accumulate(Kernel &k, const Point &point, ArrayRef<int64_t> axes,
                     ArrayRef<Accumulator> accumulators, Loops::Visit before,
                     Loops::Visit after) {
  auto each = [&](ValueRange values, auto method) {
    Values results;
    for (auto [accumulator, value] : llvm::zip_equal(accumulators, values))
      results.push_back(method(accumulator, value));
    return results;
  };
  auto sumOver = [&](const Point &outer, ArrayRef<int64_t> loops) {
    return k.loops.loop(
        outer, loops,
        llvm::map_to_vector(accumulators, std::mem_fn(&Accumulator::start)),
        [&](const Point &inner, ValueRange partials) {
          if (before)
            before(inner);
          Values sums =
              each(partials, [&](const Accumulator &a, Value partial) {
                return a.add(partial, inner);
              });
          if (after)
            after(inner);
          return sums;
        });
  };

  bool isProduct = k.schedule.getKind() == ScheduleKind::Contraction;
  int64_t terms = isProduct ? termsPerProduct : termsPerSum;
  bool hasFloatSum = llvm::any_of(accumulators, [](const Accumulator &a) {
    return a.op.getCombiner() == Combiner::Sum && is(a.totalType(), Floats);
  });
  Values sums;
  if (hasFloatSum && k.loops.countSteps(axes) > 2 * terms) {
    Values totals = k.loops.blocks(
        point, axes, terms,
        llvm::map_to_vector(accumulators,
                            std::mem_fn(&Accumulator::startTotal)),
        [&](const Point &block, ArrayRef<int64_t> rest, ValueRange carried) {
          Values partials = sumOver(block, rest);
          for (auto [a, total, partial] :
               llvm::zip(accumulators, carried, partials))
            partial = a.addToTotal(total, partial);
          return partials;
        });
    sums = each(totals, std::mem_fn(&Accumulator::fromTotal));
  } else {
    sums = sumOver(point, axes);
  }
  for (auto [accumulator, sum] : llvm::zip_equal(accumulators, sums))
    accumulator.finish(sum, point);
}
