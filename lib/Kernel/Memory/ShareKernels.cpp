//===- ShareKernels.cpp - One kernel for all slices -----------------------===//

#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Control.h"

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

/// A kernel cannot read past a subview's end, which may cost it some masks. A
/// few copies of it are the smaller price.
static constexpr size_t minVariants = 4;
/// A kernel takes each symbol that it names as a parameter. Past this many
/// terms in a subview's start, as in a `cat` of symbolic lengths, the caller
/// adds them.
static constexpr size_t maxTermsOfStart = 4;

namespace {
/// Of elements, both included.
struct Span {
  Expr first, last;
};

/// Nests that would be equal with subviews.
struct Family {
  std::set<std::vector<uintptr_t>> variants;
  /// Each nest, and its copy that has subviews.
  SmallVector<std::pair<NestOp, NestOp>> nests;
};
} // namespace

/// Nothing unless the access provably stays in its buffer.
static std::optional<Span> spanOf(const Access &access,
                                  ArrayRef<Expr> extents) {
  const Expr &index = access.index();
  const Expr &length = bufferType(access.buffer).getLength();
  if (access.length() != length || dependsOnData(length) ||
      dependsOnData(index) || !provablyIndexes(index, length))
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
static std::optional<Span> subviewOf(const Analysis &nest, Value buffer,
                                     int64_t alignment) {
  std::optional<Span> subview;
  for (const Access &access : nest.accesses) {
    if (access.buffer != buffer)
      continue;
    std::optional<Span> span = spanOf(access, nest.extents);
    if (!span)
      return std::nullopt;
    subview = subview ? Span{min(subview->first, span->first),
                             max(subview->last, span->last)}
                      : *span;
  }
  BufferType type = bufferType(buffer);
  // Vectors may rely on the start being aligned.
  Schedule schedule = nest.op().getScheduleAttr();
  bool hasNoVectors = schedule && schedule.getLanes() == 1 &&
                      !schedule.isTiled() && nest.reductions.empty() &&
                      !nest.isOrdered();
  if (alignment > 1 && !hasNoVectors)
    subview->first +=
        -mod(subview->first, alignment / info(type.getDtype()).bytes);
  if (subview->first == 0 && subview->last == type.getLength() - 1)
    return std::nullopt;
  return subview;
}

/// Puts a copy with subviews before the nest. Null if it would have none.
static NestOp copyWithSubviews(NestOp nest, int64_t alignment) {
  Analysis analysis(nest);
  if (llvm::any_of(analysis.stores,
                   [](StoreOp op) { return op.getStreaming().has_value(); }))
    return nullptr;
  auto launch = dyn_cast<LaunchOp>(nest->getParentOp());
  // A prologue's buffers are not where their subviews would point.
  if (launch && launch.getPrologue())
    return nullptr;
  mlir::OpBuilder b(launch ? launch.getOperation() : nest.getOperation());
  mlir::IRMapping subviews;
  for (Value buffer : buffersOf(nest))
    if (std::optional<Span> span = subviewOf(analysis, buffer, alignment)) {
      auto type = BufferType::get(b.getContext(), bufferType(buffer).getDtype(),
                                  span->last - span->first + 1);
      subviews.map(buffer, SubviewOp::create(b, nest.getLoc(), type, buffer,
                                             span->first));
    }
  if (subviews.getValueMap().empty())
    return nullptr;
  b.setInsertionPoint(nest);
  auto copy = cast<NestOp>(b.clone(*nest, subviews));
  Analysis shifted(copy);
  for (Access &access : shifted.accesses)
    if (auto subview = access.buffer.getDefiningOp<SubviewOp>())
      access.op.setIndex(access.index() - subview.getStart().front());
  return copy;
}

static bool hasLongStart(NestOp nest) {
  return llvm::any_of(buffersOf(nest), [](Value buffer) {
    auto subview = buffer.getDefiningOp<SubviewOp>();
    return subview &&
           subview.getStart().front().terms().size() > maxTermsOfStart;
  });
}

namespace {
struct ShareKernels : impl::ShareKernelsBase<ShareKernels> {
  void runOnOperation() override {
    int64_t alignment = Scheduler::of(getOperation())->traits.vectorAlignment;
    std::map<std::vector<uintptr_t>, Family> families;
    getOperation().walk([&](NestOp nest) {
      NestOp copy = copyWithSubviews(nest, alignment);
      if (!copy)
        return;
      Family &family = families[structureOf(copy, buffersOf(copy))];
      family.variants.insert(structureOf(nest, buffersOf(nest)));
      family.nests.emplace_back(nest, copy);
    });
    for (Family &family : llvm::make_second_range(families))
      for (auto [nest, copy] : family.nests)
        (family.variants.size() < minVariants && !hasLongStart(copy) ? copy
                                                                     : nest)
            .erase();
    getOperation().walk([](SubviewOp subview) {
      if (subview->use_empty())
        subview.erase();
    });
  }
};
} // namespace
