//===- Scan.cpp - A scan by a team ----------------------------------------===//
//
// The team takes a chunk of the line at a time. Each member scans `unroll`
// consecutive steps by itself, the team scans the members' totals, and the
// chunk's total is carried on to the next.
//
//===----------------------------------------------------------------------===//

#include "Cuda/CudaKernel.h"
#include "Loops/Accumulator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
namespace arith = mlir::arith;

/// Returns the sum over the earlier members, and that over all of them.
static std::pair<Value, Value> scanTeam(CudaKernel &k, const Point &point,
                                        const Accumulator &scan, Value sum) {
  Builder &b = k.b;
  int64_t spacing = k.schedule.getTeamStride(), team = k.schedule.getTeam();
  int64_t inWarp = std::min(team, warpSize / spacing);
  Expr place = mod(k.member, inWarp);
  auto from = [&](Value value, const Expr &offset) {
    return Device::shuffle(
        b, value, point.emit(k.thread + offset * spacing, b.getI32Type()));
  };
  auto ifAtLeast = [&](const Expr &count, int64_t bound, Value then,
                       Value otherwise) -> Value {
    Value holds = arith::CmpIOp::create(b, arith::CmpIPredicate::sge,
                                        point.emit(count), point.emit(bound));
    return arith::SelectOp::create(b, holds, then, otherwise);
  };

  Value before = scan.start(), total = sum;
  if (inWarp > 1) {
    for (int64_t distance = 1; distance < inWarp; distance *= 2)
      sum = ifAtLeast(place, distance, scan.combine(from(sum, -distance), sum),
                      sum);
    before = ifAtLeast(place, 1, from(sum, -1), before);
    total = from(sum, inWarp - 1 - place);
  }
  if (team > inWarp)
    k.shareAmongWarps(point, total, scan.dtype(), [&](auto valueOf) {
      Value earlier = scan.start();
      total = valueOf(0);
      for (int64_t warp = 1; warp < team / inWarp; ++warp) {
        earlier = ifAtLeast(k.member, warp * inWarp, total, earlier);
        total = scan.combine(total, valueOf(warp));
      }
      before = scan.combine(earlier, before);
    });
  return {before, total};
}

Expr codegen::emitTeamScan(CudaKernel &k) {
  Builder &b = k.b;
  int64_t axis = kernel::listOf(k.nest.reducedAxes()).front();
  int64_t lanes = k.schedule.getLanes();
  int64_t each = k.schedule.getUnroll();
  Expr steps = k.loops.stepsOf(axis);
  Expr chunks = ceilDiv(steps, k.schedule.getTeam() * each);
  kernel::ReduceOp op = k.nest.reductions.front();
  Accumulator scan(k, op, 1), terms(k, op, lanes);

  auto scanChunk = [&](Point point, Value counter, Value carry) {
    Expr first =
        (point.addCounter(counter, chunks) * k.schedule.getTeam() + k.member) *
        each;
    // No result depends on the steps past the end.
    SmallVector<Point, 0> points;
    for (int64_t copy = 0; copy < each; ++copy)
      points.push_back(k.atStep(point, first + copy, axis));
    k.loadAt(points);

    Values sums;
    Value own;
    for (const Point &at : points) {
      Value &sum = sums.emplace_back(terms.add(terms.start(), at));
      for (int64_t lane = 0; lane < lanes; ++lane) {
        Value term =
            lanes == 1 ? sum : mlir::vector::ExtractOp::create(b, sum, lane);
        own = own ? scan.combine(own, term) : term;
        sum = lanes == 1 ? own
                         : mlir::vector::InsertOp::create(b, own, sum, lane);
      }
    }
    auto [before, total] = scanTeam(k, point, scan, own);
    before = broadcast(b, scan.combine(carry, before), lanes);
    for (auto [copy, at] : llvm::enumerate(points)) {
      scan.finish(scan.combine(before, sums[copy]), at);
      Expr excess = max(first + static_cast<int64_t>(copy) - steps + 1, 0);
      at.ifLess(excess + k.idle, 1, [&] { k.body.store(k.nest.stores, at); });
    }
    return Values{scan.combine(carry, total)};
  };
  return k.parallel(
      k.otherThan(kernel::only(axis)), axis, [&](const Point &line) {
        forRange(b, line.emit(0), line.emit(chunks), 1, scan.start(),
                 [&](Value counter, ValueRange carry) {
                   return scanChunk(line, counter, carry.front());
                 });
      });
}
