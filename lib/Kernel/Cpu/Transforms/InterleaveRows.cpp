//===- InterleaveRows.cpp - Reading a matrix from several places at once --===//

#include "Builder/NestBuilder.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Product.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_INTERLEAVEROWS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// Fewer rows of the matrix than this would leave threads idle.
static constexpr int64_t minColumns = 256;
/// With more vectors, transposing the matrix for tiles is faster.
static constexpr int64_t maxRows = 4;
/// The nest's code is repeated for each part.
static constexpr size_t maxOps = 64;

static bool waitsForMatrix(const Product &product, CpuAttr cpu) {
  const Analysis &nest = *product.nest;
  auto isLarge = [&](const Access &load) {
    return nest.footprint(load) > cpu.getL2Bytes() / 2;
  };
  return !product.isDepthwise() && product.runsAlongTerms(product.left) &&
         product.sizeOf(product.rows).hint() <= maxRows &&
         nest.extents[product.axis].hint() >= minColumns &&
         llvm::all_of(product.rights, [&](Value right) {
           return product.runsAlongTerms(right) && !product.isConstant(right) &&
                  llvm::any_of(product.loadsOf(right), isLarge);
         });
}

static void interleaveRows(NestOp nest, CpuAttr cpu) {
  Analysis analysis(nest);
  if (analysis.reductions.empty() || analysis.multipliesWords() ||
      analysis.body->getOperations().size() > maxOps || fillsConstant(nest))
    return;
  int64_t parts = panelSections / std::ssize(analysis.reductions);
  for (int64_t axis = 0; axis < analysis.rank() && parts > 1; ++axis) {
    std::optional<Product> product = Product::of(analysis, axis);
    if (product && waitsForMatrix(*product, cpu) && jam(nest, axis, parts))
      return;
  }
}

namespace {
struct InterleaveRows : impl::InterleaveRowsBase<InterleaveRows> {
  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) { interleaveRows(nest, cpu); });
  }
};
} // namespace
