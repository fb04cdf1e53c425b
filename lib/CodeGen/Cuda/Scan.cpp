//===- Scan.cpp - A scan by a warp ----------------------------------------===//
//
// The warp takes 32 positions at a time, scans them in five shuffles, and
// carries their total on to the next.
//
//===----------------------------------------------------------------------===//

#include "Cuda/CudaKernel.h"
#include "Loops/Accumulator.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace arith = mlir::arith;

Expr codegen::emitWarpScan(CudaKernel &k) {
  Builder &b = k.b;
  int64_t axis = kernel::listOf(k.nest.reducedAxes()).front();
  const Expr &length = k.nest.extents[axis];
  Accumulator scan(k, k.nest.reductions.front(), 1);
  auto number = [&](int64_t value) {
    return integer(b, value, b.getI32Type());
  };

  auto scanChunk = [&](Point point, Value counter, Value carry) {
    Expr position =
        point.addCounter(counter, ceilDiv(length, warpSize)) * warpSize +
        k.member;
    // Lanes past the end repeat the last position. No result depends on them.
    point = k.loops.pick(point, axis, min(position, length - 1));
    Value sum = scan.add(scan.start(), point);
    Value lane =
        arith::AndIOp::create(b, Device::threadIndex(b), number(warpSize - 1));
    for (int64_t distance = 1; distance < warpSize; distance *= 2) {
      Value source = arith::SubIOp::create(b, lane, number(distance));
      Value exists = arith::CmpIOp::create(b, arith::CmpIPredicate::sge, source,
                                           number(0));
      sum = arith::SelectOp::create(
          b, exists, scan.combine(Device::shuffle(b, sum, source), sum), sum);
    }
    sum = scan.combine(carry, sum);
    scan.finish(sum, point);
    k.ifLess(point, position, length,
             [&] { k.body.store(k.nest.stores, point); });
    return Values{Device::shuffle(b, sum, number(warpSize - 1))};
  };
  // A block is one warp, so no team is idle.
  return k.parallel(
      k.otherThan(kernel::only(axis)), axis, [&](const Point &line) {
        k.loops.count(emitCount(b, line, 0),
                      emitCount(b, line, ceilDiv(length, warpSize)), 1,
                      scan.start(), [&](Value counter, ValueRange carry) {
                        return scanChunk(line, counter, carry.front());
                      });
      });
}
