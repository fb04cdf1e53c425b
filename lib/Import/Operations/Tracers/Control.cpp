//===- Control.cpp - Branches, loops and scans over nested graphs ---------===//

#include "Operations/Along.h"
#include "Operations/Tracers/Graphs.h"
#include "Values/Batch.h"
#include "Values/Imitations.h"
#include "Values/Loops.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Sizes.h"
#include "thunderc/Symbolic/Symbols.h"

namespace thunderc::importer {
namespace {

Objects joined(ArrayRef<Tensor> leading, ArrayRef<Object> rest) {
  Objects all(leading.begin(), leading.end());
  llvm::append_range(all, rest);
  return all;
}

/// Refuses a size that has a meaning only in the regions of `op`.
void requireOuterSize(const Expr &size, Operation *op) {
  bool isInner = false;
  op->walk([&](prims::BindOp bind) {
    isInner |=
        llvm::is_contained(symbolsOf(size), *bind.getSymbol().front().asAtom());
  });
  require(!isInner,
          "a result has the size {0}, which comes from data inside the graph; "
          "compute it outside, and pass it as an operand",
          size);
}

//===----------------------------------------------------------------------===//
// cond
//===----------------------------------------------------------------------===//

/// Where the branches' sizes differ, the predicate chooses in advance.
Exprs chosenShape(prims::IfOp op, ArrayRef<Expr> ifTrue,
                  ArrayRef<Expr> ifFalse) {
  builder().setInsertionPoint(op);
  Exprs shape(ifTrue);
  for (auto [size, other] : llvm::zip_equal(shape, ifFalse)) {
    if (size == other)
      continue;
    requireOuterSize(size, op);
    requireOuterSize(other, op);
    size = sizeFromData(where(op.getPredicate(), size, other),
                        {std::max<int64_t>(min(size, other).range().min, 0),
                         max(size, other).range().max});
  }
  return shape;
}

Object cond(Tensor predicate, Object ifTrue, Object ifFalse, Objects operands) {
  require(demandEqual(predicate.numel(), 1),
          "the predicate must have one element, but it is {0}",
          predicate.describe());
  Operation *op = makeIf(predicate.reshape({}).to(DType::Bool));
  std::array<Objects, 2> sides;
  for (auto [graph, side, region] :
       llvm::zip_equal(std::array{ifTrue, ifFalse}, sides, op->getRegions())) {
    builder().setInsertionPointToEnd(&region.front());
    side = callGraph(graph, operands).as<Objects>();
  }
  require(sides[0].size() == sides[1].size(),
          "the true branch returns {0} results, but the false branch {1}",
          sides[0].size(), sides[1].size());

  std::array<Tensors, 2> yielded;
  for (auto [k, a, b] : llvm::enumerate(sides[0], sides[1])) {
    if (a.isNone() && b.isNone())
      continue;
    const auto *x = a.getIf<Tensor>(), *y = b.getIf<Tensor>();
    if (!x || !y || !isLike(*x, *y))
      refuse("result {0} of the branches does not match: the true branch "
             "returns {1}, and the false branch {2}",
             k, a.describe(), b.describe());
    Exprs shape = chosenShape(cast<prims::IfOp>(op), x->shape(), y->shape());
    for (auto [side, tensor] : llvm::enumerate(std::array{x, y})) {
      builder().setInsertionPointToEnd(&op->getRegion(side).front());
      yielded[side].push_back(withSizes(*tensor, shape));
    }
  }
  for (auto [tensors, region] : llvm::zip_equal(yielded, op->getRegions())) {
    builder().setInsertionPointToEnd(&region.front());
    prims::YieldOp::create(builder(), valuesOf(tensors));
  }
  op = prims::addResults(op, prims::yieldOf(op->getRegion(0))->getOperands());
  builder().setInsertionPointAfter(op);
  for (const Tensors &side : yielded)
    for (auto [tensor, result] : llvm::zip_equal(side, op->getResults()))
      inheritImitation(tensor, result);

  Objects results = sides[0];
  unsigned next = 0;
  for (Object &result : results)
    if (!result.isNone())
      result = like(result.as<Tensor>(), op->getResult(next++));
  return results;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

Object whileLoop(Object condition, Object body, Tensors inits,
                 Objects additional) {
  auto test = [&](ArrayRef<Tensor> carried) {
    Object result = callGraph(condition, joined(carried, additional));
    const auto *holds = result.getIf<Tensor>();
    if (!holds || !holds->is(Bools) || holds->rank() != 0)
      refuse("the predicate must be a bool or a 0-d bool tensor, but it is {0}",
             result.describe());
    return *holds;
  };
  Loop loop(test(inits), joined(inits, additional));
  auto nexts =
      callGraph(body, joined(loop.carry(inits), additional)).as<Tensors>();
  require(nexts.size() == inits.size(),
          "the body returns {0} results, which does not match the {1} carried "
          "values",
          nexts.size(), inits.size());
  Tensor again = test(loop.advance(nexts));
  loop.writeBack(inits.size());
  Tensors results = loop.finish(again);
  results.truncate(inits.size());
  return results;
}

//===----------------------------------------------------------------------===//
// scan and map
//===----------------------------------------------------------------------===//

Expr commonLength(ArrayRef<Tensor> xs) {
  require(!xs.empty(), "expected at least one tensor to iterate over");
  for (const Tensor &x : xs) {
    require(x.rank() > 0, "cannot iterate over {0}", x.describe());
    require(demandEqual(x.size(0), xs[0].size(0)),
            "the leading dimensions must have the same size, but got {0} and "
            "{1}",
            xs[0].size(0), x.size(0));
  }
  return xs[0].size(0);
}

/// `layout` is the rule for a stack's strides, with one row as its model.
Object iterate(const Object &body, ArrayRef<Tensor> inits, ArrayRef<Tensor> xs,
               ArrayRef<Object> additional, LayoutRule layout) {
  Expr length = commonLength(xs);
  Loop loop(Tensor(length) > 0, joined(inits, joined(xs, additional)), length);
  Tensors carried = loop.carry(inits), rows;
  Tensor index = loop.carry([] { return Tensor(0); });
  for (const Tensor &x : xs)
    rows.push_back(rowOf(x, index));
  auto results =
      callGraph(body, joined(carried, joined(rows, additional))).as<Objects>();
  require(results.size() >= inits.size(),
          "the body returns {0} results, which does not match the {1} carried "
          "values",
          results.size(), inits.size());
  for (const Object &next : ArrayRef(results).take_front(inits.size()))
    loop.advance(next.as<Tensor>());
  Tensor following = (index + 1).item();
  loop.advance(following);

  for (const Object &output : llvm::drop_begin(results, inits.size())) {
    if (output.isNone())
      continue;
    auto row = output.as<Tensor>();
    require(!row.isNumber(), "cannot stack {0}", row.describe());
    for (const Expr &size : row.shape())
      requireOuterSize(size, builder().getBlock()->getParentOp());
    Exprs shape{length};
    llvm::append_range(shape, row.shape());
    Tensor stack = loop.carry([&] { return full(shape, 0, row.dtype()); });
    loop.advance(Tensor(builder().layout(withRow(stack, index, row), layout,
                                         row.unsqueeze(0).value())));
  }
  for (auto [row, x] : llvm::zip_equal(rows, xs))
    if (loop.writesThrough(row, x))
      write(x, withRow(x, index, row));
  loop.writeBack(inits.size());

  Tensors finals = loop.finish(following < length);
  finals.erase(finals.begin() + inits.size());
  const Tensor *next = finals.begin();
  for (Object &result : results)
    if (!result.isNone())
      result = *next++;
  return results;
}

Object map(Object body, Tensors xs, Objects additional) {
  Expr length = commonLength(xs);
  require(demandLess(0, length),
          "cannot map over a leading dimension of size 0");
  return iterate(body, {}, xs, additional, LayoutRule::AllSuggest);
}

/// Each round joins the totals that lie twice as far apart as in the round
/// before, for all rows at once.
Tensors associativeScan(Object combine, Tensors xs, Objects additional) {
  Expr length = commonLength(xs);
  Tensors state = llvm::map_to_vector<2>(xs, contiguousCopy);
  state.push_back(1);
  auto goesOn = [&](ArrayRef<Tensor> now) { return now.back() < length; };
  state = repeatWhile(goesOn, state, [&](ArrayRef<Tensor> now) {
    ArrayRef<Tensor> totals = now.drop_back();
    auto earlier = [&](const Tensor &x) {
      return positions(x.shape(), 0) - now.back();
    };
    Batch batch(length);
    Tensors rows;
    for (const Tensor &x : totals)
      rows.push_back(batch.anyRow(gatherAlong(x, 0, maximum(earlier(x), 0))));
    for (const Tensor &x : totals)
      rows.push_back(batch.anyRow(x));
    auto next = callGraph(combine, joined(rows, additional)).as<Tensors>();
    require(next.size() == totals.size(),
            "the graph returns {0} results for {1} tensors", next.size(),
            totals.size());
    for (auto [row, x] : llvm::zip_equal(next, totals)) {
      require(row.dtype() == x.dtype(), "the graph turns {0} into {1}",
              x.dtype(), row.dtype());
      row = contiguousCopy(where(earlier(x) >= 0, batch.stackOf(row), x));
    }
    next.push_back((now.back() * 2).item());
    return next;
  });
  state.pop_back();
  return state;
}

} // namespace

void addControl(Table &table) {
  table.laidOut("higher_order.cond(Tensor pred, Any true_fn, Any false_fn, "
                "Any[] operands)",
                cond);
#define WRITES ", *, str mutated_arg_indices='')"
  table.laidOut("higher_order.while_loop(Any cond_fn, Any body_fn, Any[] "
                "carried_inputs, Any[] additional_inputs" WRITES,
                whileLoop);
  table.laidOut("higher_order.scan(Any combine_fn, Any[] init, Any[] xs, Any[] "
                "additional_inputs" WRITES,
                [](Object body, Tensors inits, Tensors xs, Objects additional) {
                  return iterate(body, inits, xs, additional,
                                 LayoutRule::Contiguous);
                });
  table.laidOut("higher_order.map_impl(Any f, Any[] xs, Any[] pos_args" WRITES,
                map);
#undef WRITES

  table.laidOut("higher_order.associative_scan(Any combine_fn, Tensor[] xs, "
                "Any[] additional_inputs)",
                associativeScan);
}

} // namespace thunderc::importer
