//===- UnrollRows.cpp - A sum for each of a product's few rows ------------===//

#include "Builder/NestBuilder.h"
#include "Builder/Unroll.h"
#include "Gpu/Schedules/Planners.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_UNROLLROWS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The rows' equal loads of the matrix become one.
static NestOp unroll(NestOp nest, AxisSet rows) {
  Exprs extents(nest.getExtents()), sizes(extents.size(), 1);
  for (int64_t axis : listOf(rows))
    std::swap(extents[axis], sizes[axis]);
  NestBuilder builder(nest, nest.getLoc(), extents);
  for (int64_t row : llvm::seq(product(sizes).hint())) {
    Exprs positions = builder.axes;
    for (int64_t axis : listOf(rows)) {
      positions[axis] = row % sizes[axis].hint();
      row /= sizes[axis].hint();
    }
    builder.inlineBody(nest, positions);
  }
  nest.erase();
  return collapseAxes(builder.finish());
}

/// Where a byte of the matrix holds several terms, as with 4-bit weights, each
/// gets a sum of its own. Vectors can then run along the bytes.
static void unrollFields(NestOp nest, GpuAttr gpu) {
  Analysis analysis(nest);
  std::optional<Choice> plan =
      expectedToOptional(createScheduler(gpu)->choose(analysis));
  if (!plan || !isMatrixVector(analysis, *plan))
    return;
  for (int64_t axis :
       listOf(analysis.reducedAxes() & ~analysis.axesOf(matrixOf(analysis).op)))
    if (provablyLessEqual(analysis.extents[axis], maxShortStride) &&
        analysis.extents[axis].isConstant()) {
      unrolled(analysis, axis, /*reducesEach=*/true);
      return nest.erase();
    }
}

namespace {
struct UnrollRows : impl::UnrollRowsBase<UnrollRows> {
  void runOnOperation() override {
    GpuAttr gpu = gpuOf(getOperation());

    getOperation().walk([&](NestOp nest) {
      if (fillsConstant(nest))
        return;
      AxisSet rows = findFewRows(Analysis(nest), gpu);
      unrollFields(rows == 0 ? nest : unroll(nest, rows), gpu);
    });
  }
};
} // namespace
