//===- Transpose.cpp - The transpose schedule on a GPU --------------------===//
//
// A block reads a square along one axis into shared memory, and takes it out
// along the other. One more column keeps both off each other's banks.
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
  int64_t side = cast<GpuTransposeAttr>(k.schedule).getSide();
  Exprs grid{k.loops.countTasks(outer), ceilDiv(rows, side),
             ceilDiv(columns, side)};

  Point origin(k.b, k.nest.rank(), k.indexType);
  Exprs square = Layout{grid, contiguousStrides(grid)}.indexOf(
      k.begin(origin, product(grid)));

  SmallVector<Value> loads;
  for (const Access &access : k.nest.accesses)
    if (k.nest.isTransposed(access, axis, other))
      loads.push_back(access.op->getResult(0));
  int64_t slotBytes = 4;
  for (Value load : loads)
    slotBytes = std::max<int64_t>(slotBytes, info(prims::dtypeOf(load)).bytes);

  struct Place {
    Point point;
    /// In the square. Positive if that reaches past the nest here.
    Expr slot, excess;
  };
  auto pointerTo = [&](const Place &place, size_t load) {
    return k.sharedSlot(place.point, slotBytes,
                        static_cast<int64_t>(load) * side * (side + 1) +
                            place.slot);
  };
  // This thread's elements, with a warp's lanes along a row or along a column.
  auto placesIn = [&](const Point &point, bool alongRow) {
    SmallVector<Place, 0> places;
    for (int64_t first = 0; first < side;
         first += k.schedule.getThreads() / side) {
      Expr line = floorDiv(k.thread, side) + first, lane = mod(k.thread, side);
      Expr row = alongRow ? line : lane, column = alongRow ? lane : line;
      Expr y = square[1] * side + row, x = square[2] * side + column;
      places.push_back(
          {k.loops.pick(k.loops.pick(point, other, min(y, rows - 1)), axis,
                        min(x, columns - 1)),
           row * (side + 1) + column, max(y - rows, x - columns) + 1});
    }
    return places;
  };

  k.loops.loop(
      k.loops.task(origin, square[0], outer), outer, [&](const Point &point) {
        for (const Place &place : placesIn(point, /*alongRow=*/false))
          for (auto [number, load] : llvm::enumerate(loads)) {
            Value stored = k.elements.toStorage(
                k.body.valueAt(load, place.point), prims::dtypeOf(load));
            LLVM::StoreOp::create(k.b, stored, pointerTo(place, number));
          }
        Device::barrier(k.b);
        for (const Place &place : placesIn(point, /*alongRow=*/true)) {
          for (auto [number, load] : llvm::enumerate(loads)) {
            DType dtype = prims::dtypeOf(load);
            Value stored = LLVM::LoadOp::create(
                k.b, k.elements.storageType(dtype), pointerTo(place, number));
            k.body.define(load, place.point,
                          k.elements.fromStorage(stored, dtype));
          }
          k.storeIfLess(place.point, place.excess, 1,
                        [&] { k.body.store(k.nest.stores, place.point); });
        }
      });
  return product(grid);
}
