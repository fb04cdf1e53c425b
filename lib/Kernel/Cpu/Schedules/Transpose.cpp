//===- Transpose.cpp - Loads and stores that disagree on the inner axis ---===//
//
// Vectors run along the stores' inner axis. The loads that are contiguous along
// another are read in squares, transposed in registers, and put in L1.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Shapes.h"
#include "Cpu/Schedules/Planners.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Rows so far apart share a few sets of each cache, and a line is gone before
/// the next strip comes for its other half.
static constexpr int64_t aliasingBytes = 2048;
/// So many squares of 16 by 16 elements fill a third of L1.
static constexpr int64_t stripSquares = 16;
static constexpr int64_t taskRows = 128;

std::optional<Choice> kernel::planTranspose(const Analysis &nest, CpuAttr cpu) {
  std::optional<Transposition> found = Transposition::of(nest);
  if (!found)
    return std::nullopt;
  auto [axis, other, load] = *found;
  int64_t bytes = cpu.getVectorBytes();
  if (nest.strideOf(*load, axis).value_or(1) * load->elementBytes() %
          aliasingBytes ==
      0)
    bytes = std::min(2 * bytes, cacheLineBytes);
  int64_t lanes = std::min<int64_t>(
      bytes / std::max(load->elementBytes(), 4U),
      llvm::bit_ceil<uint64_t>(
          std::min(nest.extents[axis].hint(), nest.extents[other].hint())));
  // No hardware prefetcher follows this pattern; fetching the next strip gains
  // a half.
  return Choice{CpuTransposeAttr::get(
      cpu.getContext(), axis, lanes, other, stripSquares, taskRows,
      prefetchIf(mayExceed(nest, cpu.getL2Bytes()), CacheLevel::L2), 0)};
}
