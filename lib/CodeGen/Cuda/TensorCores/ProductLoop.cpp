//===- ProductLoop.cpp - A tile's loop over its terms ---------------------===//

#include "Cuda/TensorCores/ProductBlock.h"
#include "Loops/Indices.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;
namespace arith = mlir::arith;

Lanes ProductBlock::stageOf(Value step) {
  Lanes slot = ptx.wrap(step).emit<arith::RemUIOp>(k.schedule.getStages());
  return shared + slot.resize(32, /*isSigned=*/false) * grid.stageBytes();
}

Values ProductBlock::walkSteps(
    int64_t ahead, int64_t sums, bool isAsync,
    function_ref<void(Lanes, Values &, function_ref<void()>)> multiply) {
  Lanes steps = ptx.wrap(emitCount(
      b, origin,
      min(product.stepsPerPiece(), product.countSteps() - firstStep)));
  // A step past the end makes an empty group, so that the waits count right.
  auto copy = [&](Value step) {
    ifThen(b, ptx.wrap(step) < steps, [&] { copyStep(step); });
    ptx.commitCopies();
  };
  forRange(b, steps.like(0), steps.like(ahead), 1, copy);

  Value zero =
      emitConstant(b, k.elements.registerType(product.kind->sum), int64_t{0});
  Values totals = forRange(b, steps.like(0), steps, 1, Values(sums, zero),
                           [&](Value step, ValueRange before) {
                             ptx.awaitCopies(ahead - 1);
                             if (isAsync)
                               ptx.showCopiesToProducts();
                             // Now all of this stage is there, and the oldest
                             // is done with.
                             Device::barrier(b);
                             Values after = before;
                             multiply(stageOf(step), after,
                                      [&] { copy(ptx.wrap(step) + ahead); });
                             return after;
                           });
  if (isAsync)
    ptx.awaitProducts(0);
  Device::barrier(b);
  return totals;
}

void ProductBlock::storeSums(ArrayRef<Value> sums, Lanes row, Lanes column,
                             int64_t width) {
  Lanes lane = ptx.lane();
  Lanes to = shared + (row + (lane >> 2)) * grid.sumsPitch() +
             (column + (lane & 3) * 2) * 4;
  for (int64_t pair = 0; pair < std::ssize(sums) / 2; ++pair) {
    int64_t tile = pair / 2, across = width / 8;
    Value two = mlir::vector::FromElementsOp::create(
        b, withLanes(sums.front().getType(), 2), sums.slice(2 * pair, 2));
    ptx.storeShared(
        two, to + ((tile / across * 16 + pair % 2 * 8) * grid.sumsPitch() +
                   tile % across * 8 * 4));
  }
}

void ProductBlock::multiplyByWarps() {
  int64_t rows = grid.rows / grid.alongRows;
  int64_t width = grid.width / grid.alongColumns;
  Lanes warp = ptx.warp(), lane = ptx.lane();
  auto digit = [&](int64_t unit, int64_t count) {
    return (warp >> llvm::Log2_64(unit)) & (count - 1);
  };
  Lanes row = digit(1, grid.alongRows) * rows;
  Lanes column = digit(grid.alongRows, grid.alongColumns) * width;
  Lanes part = digit(grid.alongRows * grid.alongColumns, grid.alongTerms);

  auto multiply = [&](Lanes stage, Values &sums, function_ref<void()> copy) {
    copy();
    // An instruction takes two of a step's eight chunks.
    for (int64_t pair = 0; pair < 4; pair += grid.alongTerms) {
      auto load = [&](Lanes line, Lanes half) {
        Lanes chunk = ((part + pair) * 2 + half) ^ (lane & 7);
        return stage + line * stepBytes + chunk * chunkBytes;
      };
      Lanes left = load(row + (lane & 15), lane >> 4);
      Lanes right = load(column + (lane & 7) + (lane >> 4) * 8 + grid.rows,
                         (lane >> 3) & 1);
      Values rights;
      for (int64_t n = 0; n < width; n += 16)
        rights.append(ptx.loadMatrices(right + n * stepBytes));
      for (int64_t m = 0; m < rows; m += 16) {
        Values lefts = ptx.loadMatrices(left + m * stepBytes);
        for (int64_t n = 0; n < width / 8; ++n)
          ptx.multiply(*product.kind, lefts, ArrayRef(rights).slice(2 * n, 2),
                       llvm::MutableArrayRef(sums).slice(
                           (m / 16 * (width / 8) + n) * 4, 4));
      }
    }
  };
  Values sums = walkSteps(k.schedule.getStages() - 1, rows * width / warpSize,
                          /*isAsync=*/false, multiply);
  storeSums(sums, part * grid.rows + row, column, width);
}

void ProductBlock::multiplyByWarpGroups() {
  // With a stage to spare, one step's products run on during the next barrier.
  int64_t stages = k.schedule.getStages(), running = stages >= 4 ? 1 : 0;
  Lanes row = ptx.warp() * 16;
  auto multiply = [&](Lanes stage, Values &sums, function_ref<void()> copy) {
    ptx.multiplyAsync(*product.kind, stage + (row & -64) * stepBytes,
                      stage + grid.rows * stepBytes, sums);
    copy();
    ptx.awaitProducts(running);
  };
  Values sums = walkSteps(stages - 1 - running, grid.width / 2,
                          /*isAsync=*/true, multiply);
  storeSums(sums, row, ptx.i32(0), grid.width);
}
