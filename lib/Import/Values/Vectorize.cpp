//===- Vectorize.cpp - Code for one element, run for many -----------------===//
//
// The body is built once, for stand-ins. Each op that depends on those is then
// made again, with the batch's dimensions before its own.
//
//===----------------------------------------------------------------------===//

#include "Values/Vectorize.h"

#include "thunderc/Prims/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace thunderc::importer {

using namespace prims;

namespace {
class Vectorizer {
public:
  explicit Vectorizer(ArrayRef<Expr> batch)
      : batch(batch), rank(std::ssize(batch)) {}

  void visit(Operation *op);
  Value of(Value value) const {
    Value known = batched.lookup(value).first;
    return known ? known : builder().broadcast(value, shapeOf(value));
  }

  /// With the axes of the batch that it changes along.
  llvm::DenseMap<Value, std::pair<Value, uint64_t>> batched;

private:
  Exprs shapeOf(Value value) const {
    return llvm::to_vector<4>(llvm::concat<const Expr>(batch, sizesOf(value)));
  }
  Ints shifted(ArrayRef<int64_t> dims) const {
    return llvm::map_to_vector<4>(dims,
                                  [&](int64_t dim) { return dim + rank; });
  }
  Value view(IndexingOp op) const;
  Value gather(GatherOp op) const;
  void check(CheckOp op) const;

  Exprs batch;
  int64_t rank;
};
} // namespace

Value Vectorizer::view(IndexingOp op) const {
  Exprs shape = shapeOf(op->getResult(0)), axes = axesOf(shape);
  Exprs index(ArrayRef(axes).take_front(rank));
  index.append(op.getSourceIndex(ArrayRef(axes).drop_front(rank)));
  return builder().reindex(of(op->getOperand(0)), shape, index);
}

Value Vectorizer::gather(GatherOp op) const {
  Exprs shape = shapeOf(op);
  Value input = op.getInput();
  SmallVector<Value> indices;
  if (batched.contains(input)) {
    input = of(input);
    for (int64_t dim : dimRange(0, rank))
      indices.push_back(positions(shape, dim));
  }
  for (Value index : op.getIndices())
    indices.push_back(of(index));
  return builder().gather(input, shape, indices);
}

/// Once is enough along an axis that changes nothing.
void Vectorizer::check(CheckOp op) const {
  Exprs shape = batch;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (!(batched.lookup(op.getHolds()).second >> axis & 1))
      size = min(size, 1);
  auto some = [&](Value value) {
    return builder().reindex(of(value), shape, axesOf(shape));
  };
  builder().check(some(op.getHolds()), op.getKind(), op.getMessage(),
                  some(op.getCulprit()));
}

void Vectorizer::visit(Operation *op) {
  uint64_t axes = 0;
  bool isBatched = false;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands()) {
      isBatched |= batched.contains(operand);
      axes |= batched.lookup(operand).second;
    }
  });
  if (!isBatched)
    return;
  Builder &b = builder();
  b.setLoc(op->getLoc());
  if (auto failure = dyn_cast<CheckOp>(op)) {
    check(failure);
    return op->erase();
  }
  auto all = [&] {
    return llvm::map_to_vector(op->getOperands(),
                               [&](Value x) { return of(x); });
  };
  Value result =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case<LayoutOp, CloneOp>(
              [&](auto copy) { return of(copy.getInput()); })
          .Case([&](ElementwiseOp each) {
            return b.elementwise(each.getFunction(), all());
          })
          .Case([&](ConvertOp each) {
            return b.convert(all()[0], dtypeOf(each));
          })
          .Case([&](BitcastOp each) {
            return b.bitcast(all()[0], dtypeOf(each));
          })
          .Case([&](IndexingOp each) { return view(each); })
          .Case([&](GatherOp each) { return gather(each); })
          .Case([&](CatOp each) {
            return b.cat(all(), rank + static_cast<int64_t>(each.getDim()));
          })
          .Case([&](ReduceOp each) {
            return each.getDims().empty()
                       ? all()[0]
                       : b.reduce(each.getCombiner(), all()[0],
                                  shifted(each.getDims()));
          })
          .Case([&](DotOp each) {
            return b.dot(all()[0], all()[1], shifted(each.getDims()));
          })
          .Default(nullptr);
  require(bool(result), "'{0}' is not supported in a function of one element",
          op->getName().stripDialect());
  batched[op->getResult(0)] = {result, axes};
}

Tensor vectorize(ArrayRef<Tensor> inputs,
                 function_ref<Tensor(ArrayRef<Tensor>)> body) {
  Vectorizer vectorizer(inputs.front().shape());
  Tensors standIns;
  for (const Tensor &input : inputs) {
    auto iota = input.value().getDefiningOp<IotaOp>();
    standIns.push_back(builder().full({}, input.dtype(), 0.0));
    vectorizer.batched[standIns.back()] = {
        input, iota ? iota.getMap().getIndices().front().axes() : ~uint64_t{0}};
  }
  mlir::Location call = builder().getLoc();
  Operation *last = standIns.back().value().getDefiningOp();
  Tensor result = body(standIns);
  require(result.rank() == 0, "expected one element, but got {0}",
          result.describe());
  Value element = result;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(
           llvm::make_range(++last->getIterator(), last->getBlock()->end()))))
    vectorizer.visit(op);
  builder().setLoc(call);
  return vectorizer.of(element);
}

} // namespace thunderc::importer
