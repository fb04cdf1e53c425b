//===- ShareKernels.cpp - One kernel for all slices -----------------------===//

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Machine.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Structure.h"
#include "thunderc/Symbolic/Symbols.h"

#include <map>
#include <set>

namespace thunderc::kernel {
#define GEN_PASS_DEF_SHAREKERNELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// A kernel cannot read past a window's end, which may cost it some masks. A
/// few copies of it are the smaller price.
static constexpr size_t leastVariants = 4;
/// A kernel takes each symbol that it names as a parameter. Past this many
/// terms in a window's start, as in a `cat` of symbolic lengths, the caller
/// adds them.
static constexpr size_t mostTermsOfStart = 4;

namespace {
/// Of elements, both included.
struct Span {
  Expr first, last;
};

/// Nests that would be equal with windows.
struct Family {
  std::set<std::vector<uintptr_t>> variants;
  /// Each nest, and its copy that has windows.
  SmallVector<std::pair<NestOp, NestOp>> nests;
};
} // namespace

/// Nothing unless the access provably stays in its buffer.
static std::optional<Span> spanOf(const Access &access,
                                  ArrayRef<Expr> extents) {
  const Expr &index = access.index();
  const Expr &length = bufferType(access.buffer).getLength();
  if (dependsOnData(length) || dependsOnData(index) ||
      !provablyIndexes(index, length))
    return std::nullopt;
  if (length.isConstant() && index.range().isWithin({0, length.hint() - 1})) {
    bool hasSymbols = false;
    index.walk(
        [&](const Atom &atom) { hasSymbols |= atom.kind == AtomKind::Symbol; });
    if (!hasSymbols)
      return Span{index.range().min, index.range().max};
  }
  if (!IndexedOp(access.op).getPositions().empty())
    return std::nullopt;
  Exprs ends;
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    std::optional<Expr> stride = index.strideOf(axis);
    if (!stride || !provablyLessEqual(0, *stride))
      return std::nullopt;
    ends.push_back(extent - 1);
  }
  return Span{index.substituteAxes(Exprs(extents.size())),
              index.substituteAxes(ends)};
}

/// The part of a buffer that a nest touches, if that is not all of it.
static std::optional<Span> windowOf(const Analysis &nest, Value buffer,
                                    const Machine &machine) {
  std::optional<Span> window;
  for (const Access &access : nest.accesses) {
    if (access.buffer != buffer)
      continue;
    std::optional<Span> span = spanOf(access, nest.extents);
    if (!span)
      return std::nullopt;
    window = window ? Span{min(window->first, span->first),
                           max(window->last, span->last)}
                    : *span;
  }
  BufferType type = bufferType(buffer);
  // A GPU's vectors rely on the start being aligned.
  ScheduleAttr schedule =
      cast<NestOp>(nest.body->getParentOp()).getScheduleAttr();
  bool hasNoVectors = schedule && schedule.getLanes() == 1 &&
                      schedule.getKind() == ScheduleKind::Pointwise;
  if (machine.isGpu && !hasNoVectors)
    window->first += -mod(window->first, Machine::gpuVectorBytes /
                                             info(type.getDtype()).bytes);
  if (window->first == 0 && window->last == type.getLength() - 1)
    return std::nullopt;
  return window;
}

/// Puts a copy with windows before the nest. Null if it would have none.
static NestOp copyWithWindows(NestOp nest, const Machine &machine) {
  Analysis analysis(nest);
  if (llvm::any_of(analysis.stores,
                   [](StoreOp op) { return op.getStreaming(); }))
    return nullptr;
  auto launch = dyn_cast<LaunchOp>(nest->getParentOp());
  // A prologue's buffers are not where their windows would point.
  if (launch && launch.getPrologue())
    return nullptr;
  mlir::OpBuilder b(launch ? launch.getOperation() : nest.getOperation());
  mlir::IRMapping windows;
  for (Value buffer : buffersOf(nest))
    if (std::optional<Span> span = windowOf(analysis, buffer, machine)) {
      auto type = BufferType::get(b.getContext(), bufferType(buffer).getDtype(),
                                  span->last - span->first + 1);
      windows.map(buffer, WindowOp::create(b, nest.getLoc(), type, buffer,
                                           span->first));
    }
  if (windows.getValueMap().empty())
    return nullptr;
  b.setInsertionPoint(nest);
  auto copy = cast<NestOp>(b.clone(*nest, windows));
  Analysis shifted(copy);
  for (Access &access : shifted.accesses)
    if (auto window = access.buffer.getDefiningOp<WindowOp>())
      access.op.setIndex(access.index() - window.getStart().front());
  return copy;
}

static bool hasLongStart(NestOp nest) {
  return llvm::any_of(buffersOf(nest), [](Value buffer) {
    auto window = buffer.getDefiningOp<WindowOp>();
    return window &&
           window.getStart().front().terms().size() > mostTermsOfStart;
  });
}

namespace {
struct ShareKernels : impl::ShareKernelsBase<ShareKernels> {
  void runOnOperation() override {
    Machine machine = Machine::read(getOperation());
    std::map<std::vector<uintptr_t>, Family> families;
    getOperation().walk([&](NestOp nest) {
      NestOp copy = copyWithWindows(nest, machine);
      if (!copy)
        return;
      Family &family = families[structureOf(copy, buffersOf(copy))];
      family.variants.insert(structureOf(nest, buffersOf(nest)));
      family.nests.emplace_back(nest, copy);
    });
    for (Family &family : llvm::make_second_range(families))
      for (auto [nest, copy] : family.nests)
        (family.variants.size() < leastVariants && !hasLongStart(copy) ? copy
                                                                       : nest)
            .erase();
    getOperation().walk([](WindowOp window) {
      if (window->use_empty())
        window.erase();
    });
  }
};
} // namespace
