//===- Streams.cpp - Reading a matrix in several places at once -----------===//

#include "Cpu/Transforms/InterleaveRows.h"
#include "Builder/NestBuilder.h"
#include "Cpu/Schedules/Contraction.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Fewer rows of the matrix than this would leave threads idle.
static constexpr int64_t leastColumns = 256;
/// With more vectors, turning the matrix for tiles is faster.
static constexpr int64_t mostRows = 4;
/// The nest's code is repeated for each part.
static constexpr size_t mostOps = 64;

static bool waitsForMatrix(const Product &product, const Machine &machine,
                           const llvm::DenseSet<Value> &constants) {
  const Analysis &nest = *product.nest;
  auto isLarge = [&](const Access &load) {
    return nest.footprint(load) > machine.l2Bytes / 2;
  };
  return !product.isDepthwise() && product.runsAlongTerms(product.left) &&
         product.sizeOf(product.rows).hint() <= mostRows &&
         nest.extents[product.axis].hint() >= leastColumns &&
         llvm::all_of(product.rights, [&](Value right) {
           return product.runsAlongTerms(right) &&
                  !isConstant(product, right, constants) &&
                  llvm::any_of(product.loadsOf(right), isLarge);
         });
}

/// Whether running a position twice does no harm.
static bool isRepeatable(const Analysis &nest) {
  return llvm::none_of(nest.accesses, [&](const Access &load) {
    return !load.isStore && llvm::any_of(nest.stores, [&](StoreOp store) {
      return store.getBuffer() == load.buffer;
    });
  });
}

bool kernel::readInStreams(NestOp nest, const Machine &machine,
                           const llvm::DenseSet<Value> &constants) {
  Analysis analysis(nest);
  if (analysis.reductions.empty() ||
      analysis.body->getOperations().size() > mostOps)
    return false;
  int64_t parts = dealtStreams / std::ssize(analysis.reductions);
  for (int64_t axis = 0; axis < analysis.rank() && parts > 1; ++axis) {
    std::optional<Product> product = Product::of(analysis, axis);
    const Expr &extent = analysis.extents[axis];
    bool isEven = provablyDivides(parts, extent);
    if (!product || !waitsForMatrix(*product, machine, constants) ||
        !(isEven || isRepeatable(analysis)))
      continue;
    Exprs extents(analysis.extents);
    extents[axis] = ceilDiv(extent, parts);
    NestBuilder builder(nest, nest.getLoc(), extents);
    for (int64_t part = 0; part < parts; ++part) {
      Exprs positions = builder.axes;
      positions[axis] += part * extents[axis];
      // What lies past the end repeats the last position.
      if (!isEven)
        positions[axis] = min(positions[axis], extent - 1);
      builder.inlineBody(nest, positions);
    }
    builder.finish();
    nest.erase();
    return true;
  }
  return false;
}
