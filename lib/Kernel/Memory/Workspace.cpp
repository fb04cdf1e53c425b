//===- Workspace.cpp - Places for buffers that come and go ----------------===//

#include "Memory/Workspace.h"

#include "thunderc/Kernel/Targets.h"
#include "thunderc/Symbolic/Symbols.h"

using namespace thunderc;
using namespace thunderc::kernel;

/// Each costs a proof or two. This keeps the time linear.
static constexpr ptrdiff_t maxBinsTried = 32;

static Expr wholeLines(const Expr &bytes) {
  return ceilDiv(max(bytes, 0), cacheLineBytes) * cacheLineBytes;
}

static void setOffset(AllocOp buffer, const Expr &offset) {
  buffer.setOffsetAttr(prims::ExprsAttr::get(buffer.getContext(), offset));
}

void Workspace::place(AllocOp buffer) {
  Expr bytes = buffer.getType().getBytes();
  setOffset(buffer, 0);
  if (bytes.isConstant()) {
    lifetimes[buffer] = {wholeLines(bytes).constantTerm(), now++};
    return;
  }

  // The smallest bin that holds it, or else one that can grow to.
  bool isBlock = dependsOnData(bytes);
  auto rank = [&](const Bin &bin) {
    return provablyLessEqual(bytes, bin.bytes) ? bin.bytes.hint()
           : isBlock || provablyLessEqual(bin.bytes, bytes)
               ? Range::highest - bin.bytes.hint()
               : Range::highest;
  };
  auto &[all, idle] = isBlock ? blocks : bins;
  auto chosen = idle.end();
  int64_t bestRank = Range::highest;
  for (auto bin = idle.end() - std::min(std::ssize(idle), maxBinsTried);
       bin != idle.end(); ++bin)
    if (int64_t own = rank(**bin); own < bestRank)
      std::tie(chosen, bestRank) = std::pair(bin, own);
  Bin *best = chosen == idle.end() ? &all.emplace_back(bytes) : *chosen;
  if (chosen != idle.end())
    idle.erase(chosen);
  if (!provablyLessEqual(bytes, best->bytes))
    best->bytes = bytes;
  best->buffers.push_back(buffer);
  binOf[buffer] = best;
}

void Workspace::release(AllocOp buffer) {
  if (Bin *bin = binOf.lookup(buffer))
    (dependsOnData(buffer.getType().getBytes()) ? blocks : bins)
        .idle.push_back(bin);
  else
    lifetimes[buffer].death = now++;
}

std::optional<Expr> Workspace::finish() {
  std::optional<Placement> placement =
      kernel::place(llvm::to_vector(llvm::make_second_range(lifetimes)));
  if (!placement)
    return std::nullopt;
  for (auto [buffer, start] :
       llvm::zip_equal(llvm::make_first_range(lifetimes), placement->starts))
    setOffset(buffer, start);
  for (auto [number, block] : llvm::enumerate(blocks.all))
    for (AllocOp buffer : block.buffers)
      setOffset(buffer, static_cast<int64_t>(number));
  Expr end = placement->bytes;
  for (const Bin &bin : bins.all) {
    // Centred, so that a thread finds its half of each buffer at addresses that
    // are already in its cache.
    for (AllocOp buffer : bin.buffers) {
      Expr margin =
          wholeLines(bin.bytes) - wholeLines(buffer.getType().getBytes());
      setOffset(buffer,
                end + floorDiv(margin, 2 * cacheLineBytes) * cacheLineBytes);
    }
    end += wholeLines(bin.bytes);
  }
  // A load outside its buffer reads the first element, even of an empty one.
  return bins.all.empty() ? end : end + cacheLineBytes;
}
