//===- Ranges.cpp - What values an integer tensor can hold ----------------===//

#include "thunderc/Prims/Ranges.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Weights.h"

#include "llvm/Support/CheckedArithmetic.h"

using namespace thunderc;
using namespace thunderc::prims;

/// The ops that one question may look at.
static constexpr int maxVisited = 24;

Range prims::limitsOf(DType dtype) {
  unsigned bits = dtype == DType::Bool ? 1 : 8 * info(dtype).bytes;
  if (bits == 64)
    return {};
  if (info(dtype).isSigned)
    return {llvm::minIntN(bits), llvm::maxIntN(bits)};
  return {0, static_cast<int64_t>(llvm::maxUIntN(bits))};
}

static std::optional<Range> combine(Function function, Range a, Range b) {
  auto between = [](std::optional<int64_t> low, std::optional<int64_t> high) {
    return low && high ? std::optional(Range{*low, *high}) : std::nullopt;
  };
  switch (function) {
  case Function::Add:
    return between(llvm::checkedAdd(a.min, b.min),
                   llvm::checkedAdd(a.max, b.max));
  case Function::Maximum:
    return Range{std::max(a.min, b.min), std::max(a.max, b.max)};
  case Function::Minimum:
    return Range{std::min(a.min, b.min), std::min(a.max, b.max)};
  case Function::And:
    return b.min >= 0 ? between(0, b.max) : std::nullopt;
  case Function::ShiftRight:
    return a.min >= 0 && b.min >= 0
               ? between(0, a.max >> std::min<int64_t>(b.min, 63))
               : std::nullopt;
  case Function::Remainder:
    return b.min > 0 ? between(0, b.max - 1) : std::nullopt;
  default:
    return std::nullopt;
  }
}

static Range search(Value tensor, int &budget) {
  Range limits = limitsOf(dtypeOf(tensor));
  Operation *op = tensor.getDefiningOp();
  if (!op || --budget < 0 || !is(dtypeOf(tensor), Integers) ||
      dtypeOf(tensor) == DType::U64)
    return limits;
  std::optional<Range> found;
  if (auto full = dyn_cast<FullOp>(op)) {
    int64_t number = cast<mlir::IntegerAttr>(full.getValue()).getInt();
    found = {number, number};
  } else if (auto iota = dyn_cast<IotaOp>(op)) {
    found = iota.getMap().getIndices().front().range();
  } else if (auto weight = dyn_cast<WeightOp>(op)) {
    if (auto known = weight.getRange())
      found = {known->front(), known->back()};
  } else if (isa<IndexingOp, CloneOp, ConvertOp>(op)) {
    if (is(dtypeOf(op->getOperand(0)), Bits))
      found = search(op->getOperand(0), budget);
  } else if (auto elementwise = dyn_cast<ElementwiseOp>(op);
             elementwise && op->getNumOperands() == 2) {
    Range second = search(op->getOperand(1), budget);
    found = combine(elementwise.getFunction(),
                    search(op->getOperand(0), budget), second);
  }
  // What does not fit has wrapped around.
  return found && found->isWithin(limits) ? *found : limits;
}

Range prims::rangeOf(Value tensor) {
  int budget = maxVisited;
  return search(tensor, budget);
}
