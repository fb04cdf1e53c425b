//===- ReduceRowsFirst.cpp - One reduction as two -------------------------===//

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_REDUCEROWSFIRST
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// How far back to look for the earlier reduction.
static constexpr size_t maxVisited = 64;
/// Less than this stays in cache from one kernel to the next.
static constexpr int64_t minElements = 32 << 10;

/// The nearest reduction that leads to `op`, over some of the same dimensions.
static ReduceOp findRows(ReduceOp op) {
  llvm::SmallSetVector<Value, 16> values;
  values.insert(op.getInput());
  for (size_t k = 0; k < std::min(values.size(), maxVisited); ++k) {
    Operation *source = values[k].getDefiningOp();
    if (isa_and_present<ElementwiseOp, ConvertOp, IndexingOp>(source))
      values.insert_range(source->getOperands());
    if (auto rows = dyn_cast_if_present<ReduceOp>(source);
        rows && sizesOf(rows.getInput()) == sizesOf(op.getInput()) &&
        rows.getDims().size() < op.getDims().size() &&
        llvm::all_of(rows.getDims(), [&](int64_t dim) {
          return llvm::is_contained(op.getDims(), dim);
        }))
      return rows;
  }
  return nullptr;
}

static void reduceRowsFirst(ReduceOp op) {
  // The rows' results would be rounded to 16 bits.
  if (isHalf(dtypeOf(op)) ||
      typeOf(op.getInput()).getNumElements().hint() < minElements)
    return;
  ReduceOp rows = findRows(op);
  if (!rows)
    return;
  SmallVector<int64_t> rest;
  for (int64_t dim : op.getDims())
    if (!llvm::is_contained(rows.getDims(), dim))
      rest.push_back(dim - llvm::count_if(rows.getDims(), [&](int64_t gone) {
                       return gone < dim;
                     }));
  Builder b(op);
  Value partials = b.reduce(op.getCombiner(), op.getInput(), rows.getDims());
  op.replaceAllUsesWith(b.reduce(op.getCombiner(), partials, rest));
  op.erase();
}

namespace {
struct ReduceRowsFirst : impl::ReduceRowsFirstBase<ReduceRowsFirst> {
  void runOnOperation() override { getOperation().walk(reduceRowsFirst); }
};
} // namespace
