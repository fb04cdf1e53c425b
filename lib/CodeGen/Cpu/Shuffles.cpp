//===- Shuffles.cpp - Squares of vectors ----------------------------------===//

#include "Cpu/Shuffles.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace thunderc;
using namespace thunderc::codegen;

/// Exchanges the odd blocks of x's lanes for the even ones of y's.
static void swapBlocks(Builder &b, Value &x, Value &y, int64_t size,
                       int64_t block) {
  SmallVector<int64_t> low, high;
  for (int64_t lane = 0; lane < size; ++lane) {
    low.push_back((lane & block) != 0 ? size + lane - block : lane);
    high.push_back(low.back() + block);
  }
  Value first = mlir::vector::ShuffleOp::create(b, x, y, low);
  y = mlir::vector::ShuffleOp::create(b, x, y, high);
  x = first;
}

void codegen::transpose(Builder &b, Values &rows) {
  auto size = static_cast<int64_t>(rows.size());
  for (int64_t block = 1; block < size; block *= 2)
    for (int64_t row = 0; row < size; ++row)
      if ((row & block) == 0)
        swapBlocks(b, rows[row], rows[row + block], size, block);
}

Value codegen::foldEach(Builder &b, Values rows,
                        function_ref<Value(Value, Value)> combine) {
  auto size = static_cast<int64_t>(rows.size());
  // The large blocks go first, as they take the fewest instructions to swap.
  for (int64_t block = size / 2; block > 0; block /= 2)
    for (int64_t row = 0; row < block; ++row) {
      swapBlocks(b, rows[row], rows[row + block], size, block);
      rows[row] = combine(rows[row], rows[row + block]);
    }
  return rows.front();
}
