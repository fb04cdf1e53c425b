//===- UnrollRows.cpp - A sum for each of a product's few rows ------------===//

#include "NestBuilder.h"
#include "Schedules/MatrixVector.h"

#include "thunderc/Kernel/Constants.h"
#include "thunderc/Kernel/Passes.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_UNROLLROWS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The rows' equal loads of the matrix become one.
static void unroll(NestOp nest, AxisSet rows) {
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
  collapseAxes(builder.finish());
}

namespace {
struct UnrollRows : impl::UnrollRowsBase<UnrollRows> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    llvm::DenseSet<Value> constants = findConstantBuffers(getOperation());
    getOperation().walk([&](NestOp nest) {
      if (AxisSet rows = findFewRows(Analysis(nest), machine);
          rows != 0 && !fillsConstant(nest, constants))
        unroll(nest, rows);
    });
  }
};
} // namespace
