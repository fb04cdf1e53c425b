//===- LowerToKernels.cpp - A nest for each tensor in memory --------------===//

#include "Lowering/Attention.h"
#include "Lowering/Lowering.h"
#include "Lowering/Roots.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Routines.h"
#include "thunderc/Prims/Hints.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Weights.h"

#include "llvm/ADT/TypeSwitch.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_LOWERTOKERNELS
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;
using mlir::func::FuncOp;
using prims::dtypeOf;
using prims::sizesOf;
using prims::typeOf;

Lowering::Domain::Domain(ArrayRef<Expr> sizes) {
  for (const Expr &size : sizes) {
    index.push_back(Expr::axis(extents.size(), size));
    if (size != 1)
      extents.push_back(size);
  }
}

AxisSet Lowering::Domain::axesOf(ArrayRef<int64_t> dims) const {
  AxisSet axes = 0;
  for (int64_t dim : dims)
    axes |= index[dim].axes();
  return axes;
}

Storage Lowering::temporary(Value tensor, ArrayRef<Expr> strides) {
  return {allocate(end, dtypeOf(tensor), typeOf(tensor).getNumElements()),
          Exprs(strides)};
}

Storage Lowering::destination(Value tensor, ArrayRef<Expr> strides) {
  auto result = reserved.find(tensor);
  return result != reserved.end() ? result->second : temporary(tensor, strides);
}

/// How far a load moves for a step along an axis. A position that it reads is
/// taken to move by one.
static int64_t typicalStride(const Analysis &nest, const Access &load,
                             unsigned axis) {
  Expr index =
      load.index().substitute([&](const Atom &variable) -> std::optional<Expr> {
        if (variable.kind != AtomKind::Dynamic)
          return std::nullopt;
        Value position = IndexedOp(load.op).getPositions()[variable.id];
        return (nest.axesOf(position) & ~nest.reducedAxes()) == only(axis)
                   ? Expr::axis(axis, nest.extents[axis])
                   : 0;
      });
  if (std::optional<Expr> stride = index.strideOf(axis))
    return stride->hint();
  // An upsampling or a clamp takes a few steps before it moves.
  Exprs position(nest.rank());
  Expr start = index.substituteAxes(position);
  for (int64_t steps = 1; steps < nest.extents[axis].hint(); steps *= 2) {
    position[axis] = steps;
    if (int64_t moved = (index.substituteAxes(position) - start).hint())
      return moved;
  }
  return 0;
}

/// Strides that put the dimensions in the order of the nest's largest load, so
/// that it and the store walk memory together.
static Exprs stridesLikeLoads(NestOp nest, ArrayRef<Expr> sizes,
                              ArrayRef<Expr> index) {
  Analysis analysis(nest);
  for (const Access &load : analysis.accesses) {
    Exprs strides;
    for (const Expr &position : index) {
      const Atom *axis = position.asAtom();
      if (int64_t stride = axis ? typicalStride(analysis, load, axis->id) : 1)
        strides.push_back(std::abs(stride));
    }
    if (strides.size() == sizes.size())
      return packedStrides(sizes, Layout{sizes, strides}.innermostFirst());
  }
  return contiguousStrides(sizes);
}

void Lowering::finish(Value tensor, Inliner &nest, Value element,
                      ArrayRef<Expr> index, bool followLoads) {
  ArrayRef<Expr> sizes = sizesOf(tensor);
  Storage to = destination(
      tensor, followLoads ? stridesLikeLoads(nest.nest, sizes, index)
                          : contiguousStrides(sizes));
  nest.store(element, to.buffer, {Layout{sizes, to.strides}.offsetOf(index)});
  nest.finish();
  storages[tensor] = to;
}

void Lowering::copy(Value tensor, const Storage &to, const Expr &offset) {
  if (typeOf(tensor).isEmpty() || storages.lookup(tensor).buffer == to.buffer)
    return;
  // Elements that share a place are equal, so one of them is enough.
  Exprs sizes(sizesOf(tensor));
  for (auto [size, stride] : llvm::zip_equal(sizes, to.strides))
    if (stride == 0)
      size = 1;
  Domain domain(sizes);
  Inliner nest = begin(tensor, domain);
  Layout layout{sizes, to.strides};
  StoreOp store = nest.store(nest.valueAt(tensor, domain.index), to.buffer,
                             {offset + layout.offsetOf(domain.index)});
  // Fused with a reader of the old values, it would overwrite some too early.
  if (layout.mayOverlap())
    store.setSerial(listOf(only(domain.extents.size()) - 1));
  nest.finish();
}

Value Lowering::contiguousBuffer(Value tensor) {
  Storage stored = storages.lookup(tensor);
  if (stored.buffer && Layout{sizesOf(tensor), stored.strides}.isContiguous())
    return stored.buffer;
  stored = temporary(tensor, contiguousStrides(sizesOf(tensor)));
  copy(tensor, stored);
  return stored.buffer;
}

static bool isRelaxed(Operation *op, const TargetTraits &traits) {
  auto dot = dyn_cast<prims::DotOp>(op);
  if (!dot || !dot.getKind() || dtypeOf(dot) != DType::F32)
    return false;
  if (dot->hasAttr(prims::ofBf16AttrName))
    return traits.relaxesBf16;
  return dot.getKind() == DotKind::Product ? traits.tf32Products
                                           : traits.tf32Convolutions;
}

void Lowering::lowerReduction(Operation *op, Combiner combiner,
                              ArrayRef<int64_t> dims) {
  Value result = op->getResult(0), input = op->getOperand(0);
  DType dtype = dtypeOf(result);
  if (typeOf(input).isEmpty()) {
    Domain domain(sizesOf(result));
    Inliner nest = begin(result, domain);
    Value identity =
        nest.constant(identityOf(combiner, dtype, op->getContext()), dtype);
    return finish(result, nest, identity, domain.index);
  }

  bool isScan = isa<prims::ScanOp>(op), isDot = isa<prims::DotOp>(op);
  Domain domain(sizesOf(input));
  Inliner nest = begin(result, domain);
  bool rounds = is(dtype, Floats) && combiner != Combiner::Max &&
                combiner != Combiner::Min;
  DType wide = isScan && rounds ? DType::F64 : computeType(dtype);
  auto operand = [&](unsigned k) {
    return nest.convert(nest.valueAt(op->getOperand(k), domain.index), wide);
  };
  Value value = operand(0);
  value = nest.reduce(combiner, value, isDot ? operand(1) : nullptr,
                      domain.axesOf(dims), isScan, isRelaxed(op, traits));
  Exprs index = domain.index;
  if (!isScan)
    for (int64_t dim : llvm::reverse(dims))
      index.erase(index.begin() + dim);
  // A product's last dimension is for the vectors, unless it is too short.
  bool isNarrow =
      !index.empty() && sizesOf(result).back().hint() <= maxShortStride;
  finish(result, nest, nest.convert(value, dtype), index, !isDot || isNarrow);
}

void Lowering::lowerPack(prims::PackOp op) {
  Storage to = temporary(op, contiguousStrides(sizesOf(op)));
  copy(op.getInput(), {to.buffer, contiguousStrides(sizesOf(op.getInput()))});
  storages[op] = to;
}

void Lowering::lowerWordDot(prims::WordDotOp op) {
  Domain domain(sizesOf(op.getLhs()));
  Inliner nest = begin(op, domain);
  Value lhs = nest.valueAt(op.getLhs(), domain.index);
  SmallVector<Value, 3> others{nest.valueAt(op.getRhs(), domain.index)};
  for (Value tensor : op.getGroup())
    others.push_back(nest.valueAt(tensor, ArrayRef(domain.index).drop_back()));
  auto rank = std::ssize(sizesOf(op));
  AxisSet summed = domain.axesOf(
      llvm::to_vector(llvm::seq<int64_t>(rank, std::ssize(domain.index))));
  Value sum =
      nest.add(ReduceOp::create(nest.b, typeOf(op).withSizes({}), Combiner::Sum,
                                lhs, others, listOf(summed), /*running=*/false,
                                /*relaxed=*/false, op.getInstructionAttr()));
  finish(op, nest, sum, ArrayRef(domain.index).take_front(rank),
         /*followLoads=*/false);
}

/// The axes along which two updates never go to the same element.
static AxisSet distinctAxes(ArrayRef<Expr> target, const Expr &offset,
                            ArrayRef<Expr> extents) {
  Exprs strides;
  for (unsigned axis = 0; axis < extents.size(); ++axis) {
    Expr stride = offset.strideOf(axis).value_or(0);
    strides.push_back(max(stride, -stride));
  }
  // All of them, if each stride steps over what the smaller ones reach.
  bool separate = true;
  offset.walk([&](const Atom &atom) {
    separate &= atom.kind == AtomKind::Axis || atom.kind == AtomKind::Symbol;
  });
  Expr reach = 0;
  for (int64_t axis : Layout{extents, strides}.innermostFirst()) {
    separate &= provablyLess(reach, strides[axis]);
    reach += (extents[axis] - 1) * strides[axis];
  }
  AxisSet distinct = separate ? offset.axes() : 0;
  for (const Expr &position : target)
    if (ArrayRef<Term> terms = position.terms();
        terms.size() == 1 && terms[0].factors.size() == 1 &&
        terms[0].factors[0].kind == AtomKind::Axis)
      distinct |= position.axes();
  return distinct;
}

void Lowering::lowerScatter(prims::ScatterOp op) {
  Value base = op.getBase(), updates = op.getUpdates();
  bool inPlace = reclaim(base, op, &op.getBaseMutable());
  Storage to = inPlace ? storages.at(base)
                       : destination(op, contiguousStrides(sizesOf(op)));
  if (typeOf(updates).isEmpty()) {
    copy(base, to);
    storages[op] = to;
    return;
  }

  Domain domain(sizesOf(updates));
  Inliner nest = begin(op, domain);
  Exprs target;
  for (auto [indices, size] : llvm::zip_equal(op.getIndices(), sizesOf(op)))
    target.push_back(nest.positionAt(indices, domain.index, size));
  Expr offset = Layout{sizesOf(op), to.strides}.offsetOf(target);
  AxisSet serial = op.getDistinct()
                       ? 0
                       : (only(domain.extents.size()) - 1) &
                             ~distinctAxes(target, offset, domain.extents);
  Exprs source = domain.index;
  Value last = findWinners(op, domain, serial);
  for (auto [position, size] : llvm::zip_equal(source, sizesOf(updates)))
    if (last && position.axes() == serial)
      position = nest.positionOf(
          nest.convert(nest.load(last, {position}), DType::I64), size);
  StoreOp store =
      nest.store(nest.valueAt(updates, source), to.buffer, nest.bind(offset));
  if ((serial != 0 && !last) || op.getCombiner()) {
    store.setSerial(listOf(serial));
    store.setCombinerAttr(op.getCombinerAttr());
  }
  if (store.getSerial() || last || op.getDistinct() ||
      typeOf(updates).getNumElements() != op.getType().getNumElements())
    copy(base, to);
  nest.finish()->moveBefore(end);
  storages[op] = to;
}

void Lowering::lowerCat(prims::CatOp op) {
  // Images with their channels last stay so.
  Exprs strides = contiguousStrides(sizesOf(op));
  if (Value first = op.getInputs().front();
      !typeOf(first).isEmpty() && sizesOf(first)[op.getDim()] != 1) {
    Domain domain(sizesOf(first));
    Inliner probe = begin(first, domain);
    probe.valueAt(first, domain.index);
    strides = stridesLikeLoads(probe.nest, sizesOf(op), domain.index);
    probe.nest.erase();
  }
  Storage to = destination(op, strides);
  Expr offset = 0;
  for (Value piece : op.getInputs()) {
    copy(piece, to, offset);
    offset += sizesOf(piece)[op.getDim()] * to.strides[op.getDim()];
  }
  storages[op] = to;
}

void Lowering::lowerArgsort(prims::ArgsortOp op) {
  Value keys = op.getKeys(), keyBuffer = contiguousBuffer(keys);
  Storage order{allocate(end, DType::I64, typeOf(keys).getNumElements()),
                contiguousStrides(sizesOf(keys))};
  mlir::OpBuilder b(end);
  CallOp::create(b, op.getLoc(), SortCall::callee, sizesOf(keys).take_back(),
                 keyBuffer, order.buffer, sizesOf(op).take_back());
  storages[op] = order;
}

void Lowering::lowerCustom(prims::CustomOp op) {
  auto inputs = llvm::map_to_vector(
      op.getInputs(), [&](Value input) { return contiguousBuffer(input); });
  SmallVector<Value> written;
  for (auto [k, result] : llvm::enumerate(op.getResults())) {
    Storage to = temporary(result, contiguousStrides(sizesOf(result)));
    if (k < op.getUpdated().size())
      copy(op.getUpdated()[k], to);
    storages[result] = to;
    written.push_back(to.buffer);
  }
  mlir::OpBuilder b(end);
  size_t updated = op.getUpdated().size();
  CustomOp::create(b, op.getLoc(), op.getName(), inputs,
                   ArrayRef(written).take_front(updated),
                   ArrayRef(written).drop_front(updated), op.getArguments(),
                   op.getTypes());
}

void Lowering::lowerRoot(Operation *root) {
  llvm::TypeSwitch<Operation *>(root)
      .Case([&](prims::ReduceOp op) {
        lowerReduction(op, op.getCombiner(), op.getDims());
      })
      .Case([&](prims::DotOp op) {
        lowerReduction(op, Combiner::Sum, op.getDims());
      })
      .Case([&](prims::ScanOp op) {
        lowerReduction(op, op.getCombiner(), static_cast<int64_t>(op.getDim()));
      })
      .Case([&](prims::PackOp op) { lowerPack(op); })
      .Case([&](prims::WordDotOp op) { lowerWordDot(op); })
      .Case([&](prims::ScatterOp op) { lowerScatter(op); })
      .Case([&](prims::ArgsortOp op) { lowerArgsort(op); })
      .Case([&](prims::AttentionOp op) {
        storages[op] =
            lowerAttention(op, end, storages, reserved.lookup(op), traits);
      })
      .Case([&](prims::ConstantOp op) {
        auto b = mlir::OpBuilder::atBlockBegin(
            &end->getParentOfType<FuncOp>().front());
        auto type = BufferType::get(b.getContext(), dtypeOf(op),
                                    op.getType().getNumElements());
        storages[op] = {DataOp::create(b, op.getLoc(), type, op.getValues()),
                        contiguousStrides(sizesOf(op))};
      })
      .Case([&](prims::WeightOp op) {
        auto b = mlir::OpBuilder::atBlockBegin(end->getBlock());
        auto type = BufferType::get(b.getContext(), dtypeOf(op),
                                    op.getType().getNumElements());
        storages[op] = {WeightOp::create(b, op.getLoc(), type, op.getNameAttr(),
                                         op.getDeclaredAttr()),
                        contiguousStrides(sizesOf(op))};
      })
      .Default([&](Operation *op) {
        if (isWideCat(op))
          return lowerCat(cast<prims::CatOp>(op));
        Value tensor = op->getResult(0);
        Domain domain(sizesOf(tensor));
        Inliner nest = begin(tensor, domain);
        finish(tensor, nest, nest.valueAt(tensor, domain.index), domain.index,
               /*followLoads=*/!isa<prims::TransposeOp>(op));
      });
}

void Lowering::lowerCommits(ArrayRef<prims::CommitOp> commits) {
  SmallVector<Value> values;
  SmallVector<Storage> targets;
  for (prims::CommitOp op : commits) {
    values.push_back(op.getSource());
    targets.push_back(storages.at(op.getTarget()));
  }
  if (!commits.empty())
    assign(values, targets, commits.back());
}

void Lowering::lowerBlock(mlir::Block &block) {
  for (Operation &op : block.without_terminator()) {
    mlir::ImplicitLocOpBuilder b(op.getLoc(), end);
    if (auto commit = dyn_cast<prims::CommitOp>(op); commit && isAliased) {
      lowerCommits(commit);
      SyncOp::create(b, storages.at(commit.getTarget()).buffer);
    } else if (auto check = dyn_cast<prims::CheckOp>(op)) {
      Value holds = contiguousBuffer(check.getHolds());
      Value culprit = contiguousBuffer(check.getCulprit());
      CheckOp::create(b, holds, culprit, check.getKind(), check.getMessage());
    } else if (auto bind = dyn_cast<prims::BindOp>(op)) {
      BindOp::create(
          b, bind.getValue() ? contiguousBuffer(bind.getValue()) : Value(),
          bind.getSymbol());
    } else if (auto custom = dyn_cast<prims::CustomOp>(op)) {
      lowerCustom(custom);
    } else if (auto loop = dyn_cast<prims::WhileOp>(op)) {
      lowerWhile(loop);
    } else if (auto branch = dyn_cast<prims::IfOp>(op)) {
      lowerIf(branch);
    } else if (op.getNumResults() != 0 && roots.contains(op.getResult(0))) {
      lowerRoot(&op);
    }
  }
}

/// Leaves only ops that are computed, so that each use of a value is a read.
static void prune(mlir::Block *block) {
  for (Operation &op : *block)
    for (Value result : op.getResults())
      if (typeOf(result).isEmpty())
        result.replaceAllUsesWith(prims::Builder(&op).fullLike(result, 0));
  eraseDeadOps(*block);
}

Lowering::Lowering(FuncOp source, bool eager)
    : isAliased(mayAlias(source)), traits(Scheduler::of(source)->traits) {
  Signature signature = Signature::of(source);
  source.walk(prune);
  mlir::ImplicitLocOpBuilder b(source.getLoc(), source);
  SmallVector<mlir::Type> types;
  SmallVector<Storage> slots;
  for (const Slot &slot : signature.slots) {
    Expr length = Layout{slot.sizes, slot.strides}.span();
    // With gaps, the span's formula does not come to 0 when a size does.
    if (!Layout{slot.sizes, slot.strides}.isDense())
      length *= min(product(slot.sizes), 1);
    Exprs &strides = slots.emplace_back(nullptr, slot.strides).strides;
    if (is(slot.dtype, Complexes)) {
      length *= 2;
      llvm::for_each(strides, [](Expr &stride) { stride *= 2; });
      strides.push_back(1);
    }
    types.push_back(
        BufferType::get(b.getContext(), realType(slot.dtype), length));
  }
  auto function =
      FuncOp::create(b, source.getName(), b.getFunctionType(types, {}));
  function->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  b.setInsertionPointToStart(function.addEntryBlock());
  end = mlir::func::ReturnOp::create(b);
  for (auto [slot, buffer] : llvm::zip_equal(slots, function.getArguments()))
    slot.buffer = buffer;
  for (auto [argument, slot] : llvm::zip(source.getArguments(), slots))
    storages[argument] = slot;

  // A result that is dense is computed in place. Any other is a copy, made by a
  // clone so that it counts as a use.
  Operation *terminator = source.front().getTerminator();
  SmallVector<std::pair<Value, Storage>> results;
  llvm::DenseSet<Value> wanted, constants = prims::findConstants(source);
  for (auto [k, operand] : llvm::enumerate(terminator->getOperands())) {
    size_t slot = signature.numArgumentSlots + k;
    Value result = operand;
    if (signature.slots[slot].viewOf || typeOf(result).isEmpty())
      continue;
    if (storages.contains(result) || wanted.contains(result) ||
        constants.contains(result) ||
        !Layout{sizesOf(result), slots[slot].strides}.isDense())
      result = prims::Builder(result.getLoc(), terminator).clone(result);
    wanted.insert(result);
    if (result == operand)
      reserved[result] = slots[slot];
    results.emplace_back(result, slots[slot]);
  }

  roots = findRoots(source.front(), wanted, eager, traits);
  for (Value result : wanted)
    if (!reserved.contains(result))
      roots.erase(result);
  lowerBlock(source.front());
  for (auto &[result, slot] : results)
    copy(result, slot);
  if (!isAliased)
    lowerCommits(llvm::to_vector(source.getOps<prims::CommitOp>()));
}

namespace {
struct LowerToKernels : impl::LowerToKernelsBase<LowerToKernels> {
  using Base::Base;

  void runOnOperation() override {
    for (FuncOp source : llvm::to_vector(getOperation().getOps<FuncOp>())) {
      if (!entryOf(source)) {
        source.emitOpError("needs a signature");
        return signalPassFailure();
      }
      Lowering lowering(source, eager);
      source.erase();
    }
  }
};
} // namespace
