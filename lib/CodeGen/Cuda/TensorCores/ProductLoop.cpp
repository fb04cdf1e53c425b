//===- ProductLoop.cpp - A tile's loop over its terms ---------------------===//

#include "Cuda/TensorCores/ProductBlock.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;
using namespace thunderc::kernel;

/// For the loop that has just been written. Unrolled, it would have registers
/// for the addresses of all its steps.
static void keepRolled(Builder &b) {
  namespace LLVM = mlir::LLVM;
  auto never = LLVM::LoopUnrollAttr::get(b.getContext(), b.getBoolAttr(true),
                                         {}, {}, {}, {}, {}, {});
  std::prev(b.getInsertionPoint())
      ->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       b.getContext(), {}, {}, {}, never, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

Values ProductBlock::walkSteps(
    int64_t stages, int64_t ahead, int64_t sums, bool isAsync,
    function_ref<void(Lanes, Values &, function_ref<void()>)> multiply) {
  Lanes steps = ptx.wrap(origin.emit(
      min(product.stepsPerPiece(), product.countSteps() - firstStep)));
  // A step past the end makes an empty group, so that the waits count right.
  auto copy = [&](Lanes step, Lanes stage) {
    ifThen(b, step < steps, [&] { copyStep(step, stage); });
    ptx.commitCopies();
  };
  forRange(b, steps.like(0), steps.like(ahead), 1, [&](Value counter) {
    Lanes step = ptx.wrap(counter);
    copy(step, step.resize(32, /*isSigned=*/false) * grid.stageBytes());
  });
  keepRolled(b);

  // The two stages are carried along. Dividing the step would hold up the first
  // multiplication after each barrier.
  auto next = [&](Lanes stage) {
    Lanes after = stage + grid.stageBytes();
    return select(after < stages * grid.stageBytes(), after, 0);
  };
  auto takeStep = [&](Value step, ValueRange before) {
    Lanes full = ptx.wrap(before[sums]), empty = ptx.wrap(before[sums + 1]);
    ptx.awaitCopies(ahead - 1);
    if (isAsync)
      ptx.showCopiesToProducts();
    // Now all of this stage is there, and the oldest is done with.
    Device::barrier(b);
    Values after = before.take_front(sums);
    multiply(full, after, [&] { copy(ptx.wrap(step) + ahead, empty); });
    after.append({next(full), next(empty)});
    return after;
  };
  Values totals(
      sums,
      emitConstant(b, k.elements.registerType(product.kind->sum), int64_t{0}));
  totals.append({ptx.i32(0), ptx.i32(ahead * grid.stageBytes())});
  totals = forRange(b, steps.like(0), steps, 1, totals, takeStep);
  keepRolled(b);
  totals.truncate(sums);
  if (isAsync)
    ptx.awaitProducts(0, totals);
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
        return shared + line * stepBytes + chunk * chunkBytes + stage;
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
  int64_t stages =
      std::min(schedule.getStages(), maxSharedBytes / grid.stageBytes());
  Values sums = walkSteps(stages, stages - 1, rows * width / warpSize,
                          /*isAsync=*/false, multiply);
  storeSums(sums, part * grid.rows + row, column, width);
}

void ProductBlock::multiplyByWarpGroups() {
  // With a stage to spare, one step's products run on during the next barrier.
  int64_t stages = schedule.getStages(), running = stages >= 4 ? 1 : 0;
  Lanes row = ptx.warp() * 16;
  // After a shuffle, `ptxas` knows that it is the same in all lanes.
  Lanes first = ptx.wrap(Device::shuffle(b, row & -64, ptx.i32(0)));
  Lanes left = shared + first * stepBytes,
        right = shared + grid.rows * stepBytes;
  auto multiply = [&](Lanes stage, Values &sums, function_ref<void()> copy) {
    ptx.multiplyAsync(*product.kind, left, right, stage, sums);
    copy();
    ptx.awaitProducts(running);
  };
  Values sums = walkSteps(stages, stages - 1 - running, grid.width / 2,
                          /*isAsync=*/true, multiply);
  storeSums(sums, row, ptx.i32(0), grid.width);
}
