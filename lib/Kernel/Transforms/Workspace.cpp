//===- Workspace.cpp - Places for buffers that come and go ----------------===//

#include "Transforms/Workspace.h"

#include "thunderc/Kernel/Machine.h"
#include "thunderc/Symbolic/Symbols.h"

using namespace thunderc;
using namespace thunderc::kernel;

static Expr wholeLines(const Expr &bytes) {
  return ceilDiv(max(bytes, 0), Machine::cacheLineBytes) *
         Machine::cacheLineBytes;
}

static void setOffset(AllocOp buffer, const Expr &offset) {
  buffer.setOffsetAttr(prims::ExprsAttr::get(buffer.getContext(), offset));
}

void Workspace::place(AllocOp buffer) {
  Expr bytes = buffer.getType().getBytes();
  int64_t start = 0;
  if (bytes.isConstant()) {
    int64_t size = wholeLines(bytes).constantTerm();
    auto next = live.begin();
    for (; next != live.end() && start + size > next->start; ++next)
      start = next->end;
    places[buffer] = live.insert(next, {start, start + size});
    constantBytes = std::max(constantBytes, start + size);
    return setOffset(buffer, start);
  }

  // The smallest bin that holds it, or else one that can grow to.
  bool isBlock = dependsOnData(bytes);
  auto rank = [&](const Bin &bin) {
    return provablyLessEqual(bytes, bin.bytes) ? bin.bytes.hint()
           : isBlock || provablyLessEqual(bin.bytes, bytes)
               ? Range::highest - bin.bytes.hint()
               : Range::highest;
  };
  std::list<Bin> &list = isBlock ? blocks : bins;
  Bin *best = nullptr;
  int64_t bestRank = Range::highest;
  for (Bin &bin : list)
    if (int64_t own = bin.isTaken ? bestRank : rank(bin); own < bestRank)
      std::tie(best, bestRank) = std::pair(&bin, own);
  if (!best)
    best = &list.emplace_back(bytes);
  if (!provablyLessEqual(bytes, best->bytes))
    best->bytes = bytes;
  best->isTaken = true;
  best->buffers.push_back(buffer);
  binOf[buffer] = best;
  setOffset(buffer, start);
}

void Workspace::release(AllocOp buffer) {
  if (Bin *bin = binOf.lookup(buffer))
    bin->isTaken = false;
  else
    live.erase(places.at(buffer));
}

Expr Workspace::finish() {
  for (auto [number, block] : llvm::enumerate(blocks))
    for (AllocOp buffer : block.buffers)
      setOffset(buffer, static_cast<int64_t>(number));
  Expr end = constantBytes;
  for (const Bin &bin : bins) {
    for (AllocOp buffer : bin.buffers)
      setOffset(buffer, end);
    end += wholeLines(bin.bytes);
  }
  // A load outside its buffer reads the first element, even of an empty one.
  return bins.empty() ? end : end + Machine::cacheLineBytes;
}
