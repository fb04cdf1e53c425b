//===- Jam.cpp - Unroll and jam -------------------------------------------===//

#include "Builder/NestBuilder.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Whether running a position twice does no harm.
static bool isRepeatable(NestOp nest) {
  Effects effects(nest);
  return llvm::none_of(effects.writes, [&](Value buffer) {
    return effects.reads.contains(buffer);
  });
}

bool kernel::jam(NestOp nest, int64_t axis, int64_t parts) {
  Exprs extents(nest.getExtents());
  Expr extent = extents[axis];
  bool isEven = provablyDivides(parts, extent);
  if (!isEven && !isRepeatable(nest))
    return false;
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
