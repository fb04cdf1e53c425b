//===- Contraction.cpp - Matrix products and convolutions -----------------===//
//
// A tile of the result stays in registers for the whole reduction. Each step
// loads a few vectors of one operand and broadcasts a few elements of the
// other.
//
//===----------------------------------------------------------------------===//

#include "Schedules/Schedules.h"

using namespace thunderc;
using namespace thunderc::kernel;

std::pair<AxisSet, AxisSet> kernel::freeAxes(const Analysis &nest,
                                             ReduceOp dot) {
  if (!dot.getFactor())
    return {0, 0};
  AxisSet lhs = nest.axesOf(dot.getValue()), rhs = nest.axesOf(dot.getFactor());
  AxisSet kept = nest.axesOf(dot.getResult());
  return {kept & lhs & ~rhs, kept & rhs & ~lhs};
}

std::optional<Plan> kernel::planContraction(const Analysis &nest,
                                            const Machine &machine) {
  ReduceOp dot = nest.reductions.front();
  auto [lhs, rhs] = freeAxes(nest, dot);
  AxisSet kept = nest.axesOf(dot.getResult());
  if (nest.reductions.size() > 1 || lhs == 0 || rhs == 0 || nest.isCut ||
      llvm::any_of(nest.stores,
                   [&](StoreOp op) { return (nest.axesOf(op) & ~kept) != 0; }))
    return std::nullopt;

  // Only the operands are read for each step of the reduction.
  AxisSet contiguous = lhs | rhs;
  for (const Access &access : nest.accesses)
    for (int64_t axis : listOf(nest.axesOf(access.op)))
      if ((nest.axesOf(access.op) & ~kept) != 0 &&
          nest.strideOf(access, axis) != 1)
        contiguous &= ~only(axis);
  int64_t axis = bestVectorAxis(nest, machine, contiguous);
  if (axis < 0)
    return std::nullopt;

  int64_t native = machine.vectorBytes / info(prims::dtypeOf(dot)).bytes;
  native = std::min<int64_t>(native, machine.vectorBytes / 4);
  int64_t lanes =
      std::min<int64_t>(native * machine.vectorRegisters / 8,
                        static_cast<int64_t>(llvm::bit_ceil<uint64_t>(
                            nest.extents[axis].hint())));
  int64_t tileAxis = *llvm::max_element(
      listOf(contains(lhs, axis) ? rhs : lhs), [&](int64_t a, int64_t b) {
        return nest.extents[a].hint() < nest.extents[b].hint();
      });
  // Three quarters of the registers accumulate. Each row needs an address too,
  // and repeats the code after the reduction.
  int64_t rows = std::min<int64_t>(machine.vectorRegisters * 3 / 4 /
                                       llvm::divideCeilSigned(lanes, native),
                                   8);
  int64_t extent = nest.extents[tileAxis].hint();
  rows = llvm::divideCeilSigned(extent, llvm::divideCeilSigned(extent, rows));
  return Plan{ScheduleKind::Contraction, axis, lanes, tileAxis, rows};
}
