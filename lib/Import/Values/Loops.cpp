//===- Loops.cpp - Loops in a program that is being built -----------------===//

#include "Values/Loops.h"

#include "Values/Boundary.h"
#include "Values/Sizes/Sizes.h"

#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

bool isLike(const Tensor &a, const Tensor &b) {
  return a.isNumber() == b.isNumber() && a.dtype() == b.dtype() &&
         a.rank() == b.rank();
}

Tensor like(const Tensor &model, Value value) {
  return model.isNumber() ? Tensor(value).item() : Tensor(value);
}

prims::IfOp makeIf(Value predicate) {
  auto op = prims::IfOp::create(builder(), mlir::TypeRange(), predicate);
  for (mlir::Region &side : op->getRegions())
    side.emplaceBlock();
  return op;
}

/// The indices of row `index` in a stack of tensors of this shape.
static SmallVector<Value> rowIndices(const Tensor &index,
                                     ArrayRef<Expr> shape) {
  SmallVector<Value> indices{index.expand(shape)};
  for (int64_t dim : dimRange(0, static_cast<int64_t>(shape.size())))
    indices.push_back(positions(shape, dim));
  return indices;
}

Tensor rowOf(const Tensor &stack, const Tensor &index) {
  ArrayRef<Expr> shape = stack.shape().drop_front();
  Exprs first{0};
  llvm::append_range(first, axesOf(shape));
  return builder().layout(
      builder().gather(stack, shape, rowIndices(index, shape)),
      LayoutRule::Keep, builder().reindex(stack, shape, first));
}

Tensor withRow(const Tensor &stack, const Tensor &index, const Tensor &row) {
  return builder().scatter(stack, row, rowIndices(index, row.shape()));
}

Loop::Loop(const Tensor &starts, ArrayRef<Object> operands,
           std::optional<Expr> count) {
  for (const Object &operand : operands)
    if (const auto *tensor = operand.getIf<Tensor>();
        tensor && !tensor->isNumber())
      owners.push_back(ownerOf(*tensor));
  op = prims::WhileOp::create(
      builder(), mlir::TypeRange(), ValueRange(), starts.value(),
      count ? prims::ExprsAttr::get(builder().getContext(), *count) : nullptr);
  builder().setInsertionPointToEnd(&op.getRegion().emplaceBlock());
}

Tensor Loop::carry(function_ref<Tensor()> init) {
  builder().setInsertionPoint(op);
  inits.push_back(init());
  op = cast<prims::WhileOp>(prims::addResults(op, inits.back().value()));
  builder().setInsertionPointToEnd(op.getBody());
  return carries.emplace_back(
      like(inits.back(), op.getBody()->getArguments().back()));
}

Tensors Loop::carry(ArrayRef<Tensor> inits) {
  return llvm::map_to_vector<2>(
      inits, [&](const Tensor &init) { return carry([&] { return init; }); });
}

Tensors Loop::advance(ArrayRef<Tensor> values) {
  // Unlike demandEqual, this does not import the whole loop again.
  auto demandSame = [](const Expr &a, const Expr &b) {
    return demandAtMost(a, b) && demandAtMost(b, a);
  };
  for (const Tensor &value : values) {
    const Tensor &carried = carries[nexts.size()];
    require(isLike(value, carried) &&
                llvm::all_of_zip(value.shape(), carried.shape(), demandSame),
            "result {0} of the body does not match the carried value: it is "
            "{1}, but has to be {2}",
            nexts.size(), value.describe(), carried.describe());
    nexts.push_back(withSizes(value, carried.shape()));
  }
  return nexts;
}

bool Loop::writesTo(Value tensor) const {
  bool writes = false;
  op->walk([&](prims::CopyOp copy) {
    writes |= ownerOf(copy.getTarget()) == ownerOf(tensor);
  });
  return writes;
}

bool Loop::writesThrough(const Tensor &stand, const Tensor &operand) const {
  if (operand.isNumber())
    return false;
  bool writes = writesTo(stand);
  require(llvm::count(owners, ownerOf(operand)) == 1 ||
              !(writes || writesTo(operand)),
          "the body writes to an operand that shares memory with another; pass "
          "a clone");
  return writes;
}

void Loop::writeBack(size_t count) {
  for (size_t k = 0; k < count; ++k) {
    if (!writesThrough(carries[k], inits[k]))
      continue;
    if (nexts[k].value() == carries[k].value()) {
      write(inits[k], carries[k]);
      continue;
    }
    // Later iterations write to the body's own results.
    prims::IfOp first = makeIf(carry([] { return Tensor(true); }));
    advance(Tensor(false));
    for (mlir::Region &side : first->getRegions()) {
      builder().setInsertionPointToEnd(&side.front());
      if (side.getRegionNumber() == 0)
        write(inits[k], carries[k]);
      prims::YieldOp::create(builder(), ValueRange());
    }
    builder().setInsertionPointAfter(first);
  }
}

/// An imitated view that is carried lives through the next iteration, and so
/// also sees the writes that come before it in the body.
static void passOnImitations(prims::WhileOp loop, ArrayRef<Value> nexts) {
  if (llvm::none_of(nexts, isImitatedView))
    return;
  for (auto [next, carry, result] : llvm::zip_equal(
           nexts, loop.getBody()->getArguments(), loop.getResults())) {
    inheritImitation(next, carry);
    inheritImitation(next, result);
  }
  Tensors targets;
  loop->walk(
      [&](prims::CopyOp copy) { targets.emplace_back(copy.getTarget()); });
  llvm::for_each(targets, requireWritable);
}

Tensors Loop::finish(const Tensor &again) {
  SmallVector<Value> yielded = valuesOf(nexts);
  passOnImitations(op, yielded);
  yielded.push_back(again);
  prims::YieldOp::create(builder(), yielded);
  builder().setInsertionPointAfter(op);
  Tensors results;
  for (auto [init, result] : llvm::zip_equal(inits, op.getResults()))
    results.push_back(like(init, result));
  return results;
}

Tensors repeat(const Expr &count, ArrayRef<Tensor> inits,
               function_ref<Tensors(const Tensor &, ArrayRef<Tensor>)> body) {
  constexpr int64_t maxUnrolled = 4;
  Tensors values(inits);
  if (std::optional<int64_t> steps = count.asConstant();
      steps && *steps <= maxUnrolled) {
    for (int64_t step : dimRange(0, *steps))
      values = body(step, values);
    return values;
  }
  Loop loop(Tensor(count) > 0, {}, count);
  values = loop.carry(inits);
  Tensor step = loop.carry([] { return Tensor(0); });
  loop.advance(body(step, values));
  Tensor following = (step + 1).item();
  loop.advance(following);
  values = loop.finish(following < count);
  values.pop_back();
  return values;
}

Tensors repeatWhile(function_ref<Tensor(ArrayRef<Tensor>)> holds,
                    ArrayRef<Tensor> inits,
                    function_ref<Tensors(ArrayRef<Tensor>)> body) {
  Loop loop(holds(inits), {});
  return loop.finish(holds(loop.advance(body(loop.carry(inits)))));
}

} // namespace thunderc::importer
