//===- Functionalize.cpp - From writes to values --------------------------===//

#include "Transforms/LayoutNeeds.h"
#include "Transforms/PartialWrites.h"
#include "Transforms/Sharing.h"
#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Weights.h"

#include "llvm/ADT/ScopedHashTable.h"
#include "llvm/ADT/SetVector.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_FUNCTIONALIZE
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;
using mlir::LogicalResult;
using mlir::func::FuncOp;

/// A write goes through each view between a tensor and its base, and so does
/// the next read. Past this many, a view is taken from the base in one step.
static constexpr unsigned longestViewChain = 8;

namespace {
/// Rewrites one function. The maps are keyed by the values as they were before.
class Rewriter {
public:
  /// With `commitAtOnce`, arguments may share memory.
  Rewriter(FuncOp function, bool commitAtOnce)
      : function(function), commitAtOnce(commitAtOnce) {}

  LogicalResult run();

  std::vector<Slot> slots;
  /// Whether one argument is touched after another was written.
  bool dependsOnAliasing = false;

private:
  /// Where a tensor's elements are.
  struct Place {
    /// The tensor that owns the memory, and what this one is a direct view of.
    Value base, parent;
    Expr offset;
    /// Whether a view on the way changes the dtype, or reaches into gaps.
    bool isOpaque = false;
    /// Whether a `contiguous` on the way would copy a base with other strides.
    bool needsOwnStrides = false;
    unsigned viewsFromBase = 0;
  };
  /// What a tensor holds after the write numbered `time`.
  struct Content {
    Value value;
    unsigned time = 0;
  };

  struct Write {
    Value base;
    unsigned time;
    mlir::Location location;
  };

  using Contents = llvm::ScopedHashTable<Value, Content>;

  Place placeOf(Value tensor) const;
  /// What the tensor held when it was last looked at.
  Value contentOf(Value tensor) const;
  unsigned lastWrite(Value base) const;
  Value read(Value tensor, Operation *user);
  LogicalResult visit(Operation *op);
  LogicalResult visit(mlir::Block &block);
  LogicalResult visitControl(Operation *op);
  llvm::SetVector<Value> basesWrittenBy(Operation *op) const;
  SmallVector<Value> basesOf(ValueRange tensors) const;
  void noteSharing(mlir::Region &region);
  void noteSharing(WhileOp loop, ArrayRef<Value> initBases, unsigned start);
  LogicalResult checkSharing() const;
  LogicalResult visitAsStrided(AsStridedOp op);
  LogicalResult visitOffset(StorageOffsetOp op);
  bool takeFromBase(Operation *view, const Place &place);
  LogicalResult checkOverlap(CopyOp op) const;
  LogicalResult write(CopyOp op);
  void describeSlots(Operation *terminator);

  FuncOp function;
  bool commitAtOnce;
  llvm::DenseMap<Value, Place> views;
  /// A region has a scope of its own.
  Contents contents;
  llvm::SetVector<Value> writtenArguments;
  std::vector<Write> writes;
  /// From when on a base may share memory with another, by the path taken.
  llvm::DenseMap<Value, unsigned> sharedSince;
  unsigned now = 0, lastCommit = 0;
};
} // namespace

Rewriter::Place Rewriter::placeOf(Value tensor) const {
  auto found = views.find(tensor);
  return found == views.end() ? Place{.base = tensor} : found->second;
}

Value Rewriter::contentOf(Value tensor) const {
  Value value = contents.lookup(tensor).value;
  return value ? value : tensor;
}

unsigned Rewriter::lastWrite(Value base) const {
  return commitAtOnce && isArgument(base) ? lastCommit
                                          : contents.lookup(base).time;
}

/// Takes those views again that are older than their base's last write.
Value Rewriter::read(Value tensor, Operation *user) {
  Value base = placeOf(tensor).base;
  SmallVector<Value> stale;
  for (; tensor != base && contents.lookup(tensor).time < lastWrite(base);
       tensor = placeOf(tensor).parent)
    stale.push_back(tensor);
  Value value = contentOf(tensor);
  for (Value view : llvm::reverse(stale)) {
    Operation *again = mlir::OpBuilder(user).clone(*view.getDefiningOp());
    again->setOperand(0, value);
    value = again->getResult(0);
    contents.insert(view, {value, now});
  }
  return value;
}

/// Whether the index is that of an element at the address, and never of a gap.
static bool findsElement(Layout storage, ArrayRef<Expr> index,
                         const Expr &address) {
  return storage.isDense() ||
         (storage.offsetOf(index) == address &&
          llvm::all_of_zip(index, storage.sizes, provablyIndexes));
}

/// Replaces a view by an equal one of its base, if there is one.
bool Rewriter::takeFromBase(Operation *view, const Place &place) {
  Value old = view->getResult(0);
  if (place.isOpaque || typeOf(old).isEmpty())
    return false;
  Layout own = layoutOf(old), storage = layoutOf(place.base);
  Expr address = place.offset + own.offsetOf(axesOf(own.sizes));
  Exprs index = storage.indexOf(address);
  if (storage.mayOverlap() || !findsElement(storage, index, address))
    return false;
  Value base = read(place.base, view);
  Value value = Builder(view).reindex(base, own.sizes, index);
  value.setType(old.getType());
  old.replaceAllUsesWith(value);
  view->erase();
  views[value] = {place.base, place.base, place.offset, /*isOpaque=*/false,
                  place.needsOwnStrides};
  contents.insert(value, {value, now});
  return true;
}

LogicalResult Rewriter::visitAsStrided(AsStridedOp op) {
  Place input = placeOf(op.getInput());
  Expr offset = op.getOffset() ? op.getOffset()->front() : input.offset;
  Layout view = layoutOf(op), storage = layoutOf(input.base);
  if (dtypeOf(op) != dtypeOf(input.base))
    return mlir::emitError(
        op.getLoc(),
        "as_strided of a view with another dtype is not supported");
  if (view.span() != 0 && provablyLess(storage.span() - view.span(), offset))
    return mlir::emitError(op.getLoc())
           << "sizes " << str(view.sizes) << ", strides " << str(view.strides)
           << " and storage offset " << offset.str()
           << " are out of bounds for storage of " << storage.span().str()
           << " elements";

  // Only an argument has anything in its gaps.
  bool seesGaps = isArgument(input.base) && !storage.isDense();
  Expr address = offset + view.offsetOf(axesOf(view.sizes));
  Exprs index = storage.indexOf(address);
  bool missesGaps = findsElement(storage, index, address);
  if (auto weight = input.base.getDefiningOp<WeightOp>(); weight && !missesGaps)
    return mlir::emitError(op.getLoc())
           << "as_strided reaches between the elements of the weight '"
           << weight.getName() << "', where a weights file has nothing";
  if (!seesGaps && !missesGaps && storage.mayOverlap())
    return mlir::emitError(op.getLoc(),
                           "as_strided of a computed tensor whose dimensions "
                           "interleave or overlap in memory is not supported");
  Builder b(op);
  // A view with no elements may start anywhere.
  Expr room = max(storage.span() - view.span() - offset, -product(view.sizes));
  if (!provablyLessEqual(0, room))
    b.check(b.elementwise(Function::Ge, {b.iota({}, room), b.iota({}, 0)}),
            FailureKind::Assertion,
            "as_strided is out of bounds for its storage");
  Value base = read(input.base, op);
  Value value = seesGaps ? b.asStrided(base, view.sizes, view.strides, offset)
                         : b.reindex(base, view.sizes, index);
  value.setType(op.getType());
  op.replaceAllUsesWith(value);
  op.erase();
  views[value] = {input.base, input.base, offset, seesGaps || !missesGaps,
                  input.needsOwnStrides};
  contents.insert(value, {value, now});
  return mlir::success();
}

LogicalResult Rewriter::visitOffset(StorageOffsetOp op) {
  Place place = placeOf(op.getInput());
  if (dtypeOf(op.getInput()) != dtypeOf(place.base))
    return mlir::emitError(
        op.getLoc(),
        "storage_offset of a view with another dtype is not supported");
  Value offset = Builder(op).iota({}, place.offset);
  offset.setType(op.getType());
  op.replaceAllUsesWith(offset);
  op.erase();
  return mlir::success();
}

LogicalResult Rewriter::checkOverlap(CopyOp op) const {
  Layout target = layoutOf(op.getTarget());
  if (target.repeatsElements() && !op.getFills())
    return mlir::emitError(op.getLoc())
           << "more than one element of the written-to tensor refers to a "
              "single memory location: its sizes are "
           << str(target.sizes) << " and its strides " << str(target.strides)
           << "; clone it first";
  // Eager looks no further than dense tensors.
  Place to = placeOf(op.getTarget());
  for (Value operand : op.getReads()) {
    Place from = placeOf(operand);
    Layout source = layoutOf(operand);
    if (from.base != to.base || from.isOpaque || !source.isDense() ||
        !target.isDense() || source.span() == 0 || target.span() == 0)
      continue;
    bool same = from.offset == to.offset && source.span() == target.span() &&
                source.strides == target.strides;
    if (!same && provablyLess(from.offset, to.offset + target.span()) &&
        provablyLess(to.offset, from.offset + source.span()))
      return mlir::emitError(op.getLoc(),
                             "some elements of the input tensor and the "
                             "written-to tensor refer to a single memory "
                             "location; clone the input first");
  }
  return mlir::success();
}

LogicalResult Rewriter::write(CopyOp op) {
  if (failed(checkOverlap(op)))
    return mlir::failure();
  Value target = op.getTarget(), base = placeOf(target).base;
  if (auto weight = base.getDefiningOp<WeightOp>())
    return mlir::emitError(op.getLoc())
           << "this writes to '" << weight.getName()
           << "', so that cannot be a constant; leave it out of the weights "
              "file, and pass it as an argument";
  if (placeOf(target).isOpaque)
    return mlir::emitError(
        op.getLoc(), "writing through a view with another dtype, or through "
                     "as_strided of a tensor with gaps, is not supported");

  ArrayRef<Expr> sizes = sizesOf(target);
  Exprs index = axesOf(sizes);
  for (Value view = target; view != base; view = placeOf(view).parent)
    if (auto indexing = view.getDefiningOp<IndexingOp>())
      index = indexing.getSourceIndex(index);

  Builder b(op);
  Value value = read(op.getSource(), op);
  if (sizes != sizesOf(base) || index != axesOf(sizes)) {
    Value whole = read(base, op), changed;
    // Two positions of an expanded target are one element.
    if (!commitAtOnce && !layoutOf(target).mayOverlap() &&
        !layoutOf(base).mayOverlap() && !typeOf(target).isEmpty())
      if (ScatterOp scatter = scatterBetween(read(target, op), value))
        changed = scatterThrough(b, scatter, whole, index);
    value =
        changed ? changed : withPart(b, whole, layoutOf(base), value, index);
  } else if (commitAtOnce) {
    value = b.clone(value);
  }

  writes.push_back({base, ++now, op.getLoc()});
  if (isArgument(base))
    writtenArguments.insert(base);
  if (commitAtOnce && isArgument(base)) {
    CommitOp::create(b, value, base);
    lastCommit = now;
  } else {
    contents.insert(base, {value, now});
  }
  op.erase();
  return mlir::success();
}

LogicalResult Rewriter::visit(Operation *op) {
  if (auto asStrided = dyn_cast<AsStridedOp>(op))
    return visitAsStrided(asStrided);
  if (auto offset = dyn_cast<StorageOffsetOp>(op))
    return visitOffset(offset);

  bool isView = stridesAsView(op).has_value();
  if (auto layout = dyn_cast<LayoutOp>(op))
    layout.getModelsMutable().clear();
  if (!isView && !writtenArguments.empty())
    for (Value operand : op->getOperands()) {
      Value base = placeOf(operand).base;
      dependsOnAliasing |= isArgument(base) && writtenArguments.size() >
                                                   writtenArguments.count(base);
    }
  if (auto copy = dyn_cast<CopyOp>(op))
    return write(copy);

  if (isView) {
    Value parent = op->getOperand(0), view = op->getResult(0);
    Place place = placeOf(parent);
    place.parent = parent;
    place.isOpaque |= dtypeOf(view) != dtypeOf(parent);
    place.needsOwnStrides |= isa<LayoutOp>(op);
    if (auto indexing = dyn_cast<IndexingOp>(op))
      place.offset += layoutOf(parent).offsetOf(
          indexing.getSourceIndex(Exprs(sizesOf(view).size())));
    if (++place.viewsFromBase > longestViewChain && takeFromBase(op, place))
      return mlir::success();
    views[view] = place;
    contents.insert(view, {view, now});
  }
  for (mlir::OpOperand &operand : op->getOpOperands())
    operand.set(read(operand.get(), op));
  return mlir::success();
}

LogicalResult Rewriter::visit(mlir::Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator()))
    if (failed(isControl(&op) ? visitControl(&op) : visit(&op)))
      return mlir::failure();
  return mlir::success();
}

//===----------------------------------------------------------------------===//
// Loops and branches
//===----------------------------------------------------------------------===//

SmallVector<Value> Rewriter::basesOf(ValueRange tensors) const {
  return llvm::map_to_vector(tensors,
                             [&](Value view) { return placeOf(view).base; });
}

/// Those from outside of the op, whose regions have yet to be visited.
llvm::SetVector<Value> Rewriter::basesWrittenBy(Operation *op) const {
  llvm::SetVector<Value> bases;
  llvm::DenseSet<Value> seen;
  op->walk([&](CopyOp copy) {
    Value target = copy.getTarget();
    while (isInside(target, op) && target.getDefiningOp() &&
           seen.insert(target).second && stridesAsView(target.getDefiningOp()))
      target = target.getDefiningOp()->getOperand(0);
    if (!isInside(target, op))
      bases.insert(placeOf(target).base);
  });
  return bases;
}

/// In eager a region's results are the very tensors that it returns. Here they
/// are new ones, which only a write could show.
void Rewriter::noteSharing(mlir::Region &region) {
  Operation *op = region.getParentOp();
  ValueRange yielded =
      yieldOf(region)->getOperands().drop_back(isa<WhileOp>(op));
  SmallVector<Value> bases = basesOf(yielded);
  for (auto [k, base] : llvm::enumerate(bases)) {
    Value carry = isa<WhileOp>(op) ? region.getArgument(k) : Value();
    bool isOwn =
        yielded[k] == carry || (isInside(base, op) && base.getDefiningOp());
    if (isOwn && !sharedSince.contains(base) && llvm::count(bases, base) == 1)
      continue;
    for (Value tensor : {base, carry, Value(op->getResult(k))})
      if (tensor)
        sharedSince.try_emplace(tensor, now);
  }
}

void Rewriter::noteSharing(WhileOp loop, ArrayRef<Value> initBases,
                           unsigned start) {
  // What comes early in the body comes later in the next iteration.
  for (auto &[base, since] : sharedSince)
    if (since >= start && !(isInside(base, loop) && base.getDefiningOp()))
      since = start;
  for (auto [k, base] : llvm::enumerate(initBases)) {
    Value carry = loop.getBody()->getArgument(k);
    if (sharedSince.contains(carry) ||
        sourcesOf(loop, k).back() == contentOf(carry))
      for (Value tensor : {base, Value(loop->getResult(k))})
        sharedSince.try_emplace(tensor, now);
  }
}

LogicalResult Rewriter::checkSharing() const {
  for (const Write &write : writes)
    if (sharedSince.lookup_or(write.base, write.time) < write.time)
      return mlir::emitError(
          write.location,
          "this writes to a tensor that a loop or a branch may return without "
          "a copy, which is not supported; return a clone there");
  return mlir::success();
}

/// A tensor from outside that the regions write to becomes a further result.
LogicalResult Rewriter::visitControl(Operation *op) {
  SmallVector<Value> initBases = basesOf(op->getOperands().drop_back());
  llvm::SetVector<Value> written = basesWrittenBy(op);
  if (failed(visit(op)))
    return mlir::failure();
  unsigned start = ++now, own = op->getNumResults();
  for (Value argument : llvm::make_filter_range(written, isArgument))
    if (isa<WhileOp>(op)) {
      writtenArguments.insert(argument);
      lastCommit = now;
    }
  written.remove_if(
      [&](Value base) { return commitAtOnce && isArgument(base); });
  auto contentsAt = [&](Operation *user) {
    return llvm::map_to_vector(written,
                               [&](Value base) { return read(base, user); });
  };
  auto setContents = [&](ValueRange values) {
    for (auto [base, value] : llvm::zip_equal(written, values.drop_front(own)))
      contents.insert(base, {value, now});
  };
  op = addResults(op, contentsAt(op));

  auto loop = dyn_cast<WhileOp>(op);
  for (mlir::Region &region : op->getRegions()) {
    Contents::ScopeTy inside(contents);
    if (loop)
      setContents(region.getArguments());
    if (failed(visit(region.front())))
      return mlir::failure();
    noteSharing(region);
    Operation *yield = yieldOf(region);
    if (failed(visit(yield)))
      return mlir::failure();
    yield->insertOperands(own, contentsAt(yield));
    if (loop)
      noteSharing(loop, initBases, start);
  }
  ++now;
  setContents(op->getResults());
  return mlir::success();
}

//===----------------------------------------------------------------------===//
// The function
//===----------------------------------------------------------------------===//

void Rewriter::describeSlots(Operation *terminator) {
  llvm::DenseMap<Value, unsigned> owners;
  auto add = [&](Value tensor) -> Slot & {
    return slots.emplace_back(dtypeOf(tensor), Exprs(sizesOf(tensor)),
                              stridesOf(tensor));
  };
  for (Value argument : function.getArguments()) {
    owners[argument] = slots.size();
    add(argument).written = writtenArguments.contains(argument);
  }
  for (Value result : terminator->getOperands()) {
    Place place = placeOf(result);
    Slot &slot = add(result);
    if (auto owner = owners.find(place.base); owner != owners.end()) {
      if (!typeOf(result).isEmpty() && slot.dtype == dtypeOf(place.base)) {
        slot.viewOf = owner->second;
        slot.viewOffset = place.offset;
        if (place.needsOwnStrides && isArgument(place.base))
          slot.need.strides = runtime::LayoutNeed::Copied;
      }
    } else if (!place.isOpaque && place.offset == 0 &&
               layoutOf(result).isDense() &&
               layoutOf(result).span() == layoutOf(place.base).span()) {
      owners[place.base] = slots.size() - 1;
    }
  }
}

/// Removes the ops that only stated a layout.
static void dropLayouts(FuncOp function) {
  function.walk([](Operation *op) {
    if (!isa<LayoutOp, EmptyStridedOp>(op))
      return;
    Builder b(op);
    Value old = op->getResult(0);
    Value value =
        isa<LayoutOp>(op) ? b.clone(op->getOperand(0)) : b.fullLike(old, 0);
    value.setType(old.getType());
    old.replaceAllUsesWith(value);
    op->erase();
  });
}

LogicalResult Rewriter::run() {
  Contents::ScopeTy outermost(contents);
  Operation *terminator = function.front().getTerminator();
  if (failed(visit(function.front())) || failed(checkSharing()))
    return mlir::failure();

  describeSlots(terminator);
  for (mlir::OpOperand &result : terminator->getOpOperands())
    result.set(read(result.get(), terminator));
  if (!commitAtOnce)
    for (Value argument : writtenArguments) {
      Value value = contentOf(argument);
      Builder b(value.getLoc(), terminator);
      CommitOp::create(b, value, argument);
    }
  dropLayouts(function);
  updateType(function);

  auto lostGaps = function.walk([](AsStridedOp op) {
    if (isArgument(op.getInput()))
      return mlir::WalkResult::advance();
    return mlir::WalkResult(mlir::emitError(
        op.getLoc(),
        "as_strided of a written argument with gaps is not supported"));
  });
  return mlir::failure(lostGaps.wasInterrupted());
}

namespace {
struct Functionalize : impl::FunctionalizeBase<Functionalize> {
  LogicalResult run(FuncOp function) {
    auto needs = secureLayouts(function);
    if (failed(needs))
      return mlir::failure();
    mlir::OwningOpRef<FuncOp> original;
    if (hasWrites(function))
      original = function.clone();

    Rewriter rewriter(function, /*commitAtOnce=*/false);
    if (failed(rewriter.run()))
      return mlir::failure();
    for (auto [slot, need] : llvm::zip(rewriter.slots, *needs))
      slot.need = need;
    Signature signature = Signature::of(function);
    signature.slots = std::move(rewriter.slots);
    signature.numArgumentSlots = function.getNumArguments();
    signature.write(function);
    if (!rewriter.dependsOnAliasing)
      return mlir::success();

    FuncOp aliased = original.release();
    addAliasedVariant(function, aliased);
    return Rewriter(aliased, /*commitAtOnce=*/true).run();
  }

  void runOnOperation() override {
    for (Operation *entry : entriesOf(getOperation()))
      if (failed(run(cast<FuncOp>(entry))))
        return signalPassFailure();
  }
};
} // namespace
