//===- Transpose.cpp - The transpose schedule on a GPU --------------------===//
//
// A block reads a square of 32 by 32 along one axis into shared memory, and
// takes it out along the other. A 33rd column keeps both off each other's
// banks.
//
//===----------------------------------------------------------------------===//

#include "Cuda/CudaKernel.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace LLVM = mlir::LLVM;

Expr codegen::emitTranspose(CudaKernel &k) {
  int64_t axis = k.schedule.getAxis(), other = k.schedule.getTileAxis();
  const Expr &columns = k.nest.extents[axis], &rows = k.nest.extents[other];
  SmallVector<int64_t> outer = k.otherThan(only(axis) | only(other));
  Exprs grid{k.loops.countTasks(outer), ceilDiv(rows, warpSize),
             ceilDiv(columns, warpSize)};

  Point origin(k.nest.rank(), k.indexType);
  Exprs square = Layout{grid, contiguousStrides(grid)}.indexOf(
      k.begin(origin, product(grid)));
  Expr lane = mod(k.thread, warpSize);
  int64_t warps = k.schedule.getThreads() / warpSize;

  SmallVector<Value> loads;
  for (const Access &access : k.nest.accesses)
    if (k.nest.isTurned(access, axis, other))
      loads.push_back(access.op->getResult(0));
  int64_t slotBytes = 4;
  for (Value load : loads)
    slotBytes = std::max<int64_t>(slotBytes, info(prims::dtypeOf(load)).bytes);

  k.loops.loop(
      k.loops.task(origin, square[0], outer), outer, [&](const Point &point) {
        // Visits each element of the square that is inside the nest, with the
        // lanes of a warp along a row or along a column.
        auto forEachElement = [&](bool alongRow, auto visit) {
          for (int64_t first = 0; first < warpSize; first += warps) {
            Expr line = floorDiv(k.thread, warpSize) + first;
            Expr row = alongRow ? line : lane, column = alongRow ? lane : line;
            Expr y = square[1] * warpSize + row,
                 x = square[2] * warpSize + column;
            auto slotOf = [&](size_t load) {
              return k.sharedSlot(
                  point, k.b.getIntegerType(slotBytes * 8),
                  (row + static_cast<int64_t>(load) * warpSize) *
                          (warpSize + 1) +
                      column);
            };
            k.ifLess(point, max(y - rows, x - columns), 0, [&] {
              visit(k.loops.pick(k.loops.pick(point, other, y), axis, x),
                    slotOf);
            });
          }
        };
        forEachElement(false, [&](const Point &at, auto slotOf) {
          for (auto [number, load] : llvm::enumerate(loads)) {
            Value stored = k.elements.toStorage(k.body.valueAt(load, at),
                                                prims::dtypeOf(load));
            LLVM::StoreOp::create(k.b, stored, slotOf(number));
          }
        });
        Device::barrier(k.b);
        forEachElement(true, [&](const Point &at, auto slotOf) {
          for (auto [number, load] : llvm::enumerate(loads)) {
            DType dtype = prims::dtypeOf(load);
            Value stored = LLVM::LoadOp::create(
                k.b, k.elements.storageType(dtype), slotOf(number));
            k.body.define(load, at, k.elements.fromStorage(stored, dtype));
          }
          k.body.store(k.nest.stores, at);
        });
      });
  return product(grid);
}
