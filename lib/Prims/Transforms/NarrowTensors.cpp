//===- NarrowTensors.cpp - Computing only the elements that are read ------===//
//
// An elementwise op is computed where it is read, so it needs no help. But a
// product or a reduction fills a buffer, and needs all of its operands for it.
//
//===----------------------------------------------------------------------===//

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Source.h"
#include "thunderc/Prims/UniqueOps.h"
#include "thunderc/Prims/Weights.h"
#include "thunderc/Symbolic/Symbols.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_NARROWTENSORS
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

namespace {
/// The elements of a tensor at `index`, over some axes.
struct Part {
  /// With just the axes that the index uses, in the order of the tensor's
  /// dimensions. Equal parts then compare equal. `order` gets their old
  /// numbers.
  static Part of(ArrayRef<Expr> sizes, ArrayRef<Expr> index,
                 SmallVector<unsigned> &order);
  static Part whole(Value tensor) {
    return {Exprs(sizesOf(tensor)), axesOf(sizesOf(tensor))};
  }
  bool operator==(const Part &) const = default;

  Exprs sizes, index;
};

class Narrower {
public:
  explicit Narrower(mlir::func::FuncOp function)
      : block(function.front()), constants(findConstants(function)) {}

  void findParts();
  void rewrite();

private:
  void demand(Value tensor, const Part &part);
  Value read(Builder &b, Value tensor, const Part &part);

  mlir::Block &block;
  llvm::DenseSet<Value> constants;
  /// What all users read of a tensor, or nothing if that is taken to be all.
  llvm::DenseMap<Value, std::optional<Part>> parts;
  llvm::DenseMap<Value, Value> narrowed;
};
} // namespace

Part Part::of(ArrayRef<Expr> sizes, ArrayRef<Expr> index,
              SmallVector<unsigned> &order) {
  for (const Expr &position : index) {
    size_t first = order.size();
    for (unsigned axis : llvm::seq<unsigned>(sizes.size()))
      if (position.usesAxis(axis) && !llvm::is_contained(order, axis))
        order.push_back(axis);
    std::stable_sort(order.begin() + first, order.end(),
                     [&](unsigned a, unsigned b) {
                       return position.strideOf(a).value_or(0).hint() >
                              position.strideOf(b).value_or(0).hint();
                     });
  }
  Part part;
  Exprs positions(sizes.size());
  for (unsigned axis : order) {
    positions[axis] = Expr::axis(part.sizes.size(), sizes[axis]);
    part.sizes.push_back(sizes[axis]);
  }
  for (const Expr &position : index)
    part.index.push_back(position.substituteAxes(positions));
  return part;
}

static ArrayRef<int64_t> reducedDims(Operation *op) {
  if (auto dot = dyn_cast<DotOp>(op))
    return dot.getDims();
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce ? reduce.getDims() : ArrayRef<int64_t>();
}

static bool canNarrow(Operation *op) {
  return isa<ElementwiseOp, ConvertOp, DotOp, ReduceOp>(op);
}

/// What a part of the op's result needs of each operand.
static Part operandPart(Operation *op, Part part) {
  for (int64_t dim : reducedDims(op)) {
    const Expr &size = sizesOf(op->getOperand(0))[dim];
    part.index.insert(part.index.begin() + dim,
                      Expr::axis(part.sizes.size(), size));
    part.sizes.push_back(size);
  }
  return part;
}

/// A size from data may not be known yet where the tensor is computed.
static bool isWorthTaking(const Part &part, Value tensor) {
  Expr count = product(part.sizes), all = typeOf(tensor).getNumElements();
  return 2 * count.hint() <= all.hint() && provablyLessEqual(count, all) &&
         count != 0 && part.sizes.size() < TensorType::maxRank / 4 &&
         llvm::none_of(
             llvm::concat<const Expr>(part.sizes, part.index),
             [](const Expr &e) { return dependsOnData(e); });
}

void Narrower::demand(Value tensor, const Part &read) {
  SmallVector<unsigned> order;
  Part part = Part::of(read.sizes, read.index, order);
  auto [known, isFirst] = parts.try_emplace(tensor, part);
  if (known->second != part || !isWorthTaking(part, tensor))
    known->second.reset();
}

void Narrower::findParts() {
  for (Operation &op : llvm::reverse(block)) {
    std::optional<Part> part;
    if (op.getNumResults() == 1 && !constants.contains(op.getResult(0)))
      part = parts.lookup(op.getResult(0));
    if (auto view = dyn_cast<IndexingOp>(op)) {
      Part taken = part.value_or(Part::whole(op.getResult(0)));
      demand(op.getOperand(0), {taken.sizes, view.getSourceIndex(taken.index)});
    } else if (part && canNarrow(&op)) {
      for (Value operand : op.getOperands())
        demand(operand, operandPart(&op, *part));
    } else {
      op.walk([&](Operation *user) {
        for (Value operand : user->getOperands())
          parts[operand].reset();
      });
      for (Value result : op.getResults())
        parts[result].reset();
    }
  }
}

Value Narrower::read(Builder &b, Value tensor, const Part &part) {
  Source source = Source::of(tensor, part.index);
  Value narrow = narrowed.lookup(source.tensor);
  if (!narrow)
    return b.reindex(tensor, part.sizes, part.index);
  SmallVector<unsigned> order;
  Part::of(part.sizes, source.index, order);
  return b.reindex(narrow, part.sizes,
                   llvm::map_to_vector(order, [&](unsigned axis) {
                     return Expr::axis(axis, part.sizes[axis]);
                   }));
}

void Narrower::rewrite() {
  // The narrowed tensors, and their views.
  llvm::DenseSet<Value> affected;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool follows = llvm::any_of(
        op.getOperands(), [&](Value each) { return affected.contains(each); });
    if (!follows && !isa<DotOp, ReduceOp>(op))
      continue;
    Builder b(&op);
    Value result = op.getResult(0);
    std::optional<Part> part = parts.lookup(result);
    if (!part && isa<IndexingOp>(op))
      result.replaceAllUsesWith(read(b, result, Part::whole(result)));
    if (!part)
      continue;
    affected.insert(result);
    if (!canNarrow(&op))
      continue;
    Part inner = operandPart(&op, *part);
    auto operands = llvm::map_to_vector(
        op.getOperands(), [&](Value each) { return read(b, each, inner); });
    Operation *copy = b.OpBuilder::clone(op);
    copy->setOperands(operands);
    copy->getResult(0).setType(typeOf(result).withSizes(part->sizes));
    if (isa<DotOp, ReduceOp>(op))
      copy->setAttr("dims",
                    b.getDenseI64ArrayAttr(llvm::to_vector(llvm::seq<int64_t>(
                        std::ssize(part->sizes), std::ssize(inner.sizes)))));
    narrowed[result] = copy->getResult(0);
  }
  if (!narrowed.empty())
    eraseDeadOps(block);
}

namespace {
struct NarrowTensors : impl::NarrowTensorsBase<NarrowTensors> {
  void runOnOperation() override {
    for (Operation *entry : entriesOf(getOperation())) {
      Narrower narrower(cast<mlir::func::FuncOp>(entry));
      narrower.findParts();
      narrower.rewrite();
    }
  }
};
} // namespace
