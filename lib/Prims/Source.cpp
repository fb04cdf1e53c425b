//===- Source.cpp - Following an index back through views -----------------===//

#include "thunderc/Prims/Source.h"

using namespace thunderc;
using namespace thunderc::prims;

Source Source::of(Value tensor, ArrayRef<Expr> index,
                  function_ref<bool(Value)> isEnd) {
  Source source{tensor, Exprs(index)};
  while (auto view = source.tensor.getDefiningOp<IndexingOp>()) {
    if (isEnd && isEnd(source.tensor))
      break;
    source = {view->getOperand(0), view.getSourceIndex(source.index)};
  }
  return source;
}

uint64_t prims::axesIn(ArrayRef<Expr> index) {
  uint64_t axes = 0;
  for (const Expr &position : index)
    axes |= position.axes();
  return axes;
}

Exprs prims::compose(ArrayRef<Expr> index, ArrayRef<Expr> positions) {
  return llvm::map_to_vector<4>(
      index, [&](const Expr &e) { return e.substituteAxes(positions); });
}
