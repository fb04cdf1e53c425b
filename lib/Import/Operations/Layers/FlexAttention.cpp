//===- FlexAttention.cpp - Attention with the user's functions ------------===//

#include "Operations/Layers/Attention.h"
#include "Operations/Tracers/Graphs.h"
#include "Values/Batch.h"

#include <numbers>

namespace thunderc::importer {

static Tensor callFunction(const Object &function, ArrayRef<Tensor> elements,
                           ArrayRef<Object> captured) {
  Objects arguments(elements.begin(), elements.end());
  llvm::append_range(arguments, captured);
  // It was traced with narrower types than eager runs it on.
  Object result = callGraph(function, arguments, /*checksTypes=*/false);
  std::optional<ArrayRef<Object>> items = result.sequence();
  return (items && items->size() == 1 ? items->front() : result).as<Tensor>();
}

/// `torch.vmap` over every dimension of the `inputs`, which have one shape.
static Tensor vectorize(Tensors inputs,
                        function_ref<Tensor(ArrayRef<Tensor>)> body) {
  if (inputs.front().rank() == 0) {
    Tensor element = body(inputs);
    require(element.rank() == 0, "expected one element, but got {0}",
            element.describe());
    return element;
  }
  Batch batch(inputs.front().size(0));
  for (Tensor &input : inputs)
    input = batch.anyRow(input);
  return batch.stackOf(vectorize(inputs, body));
}

/// As in eager, the mask's function alone decides, and its blocks do not.
static Tensors flexAttention(Tensor q, Tensor k, Tensor v, Object scoreFunction,
                             Objects blockMask, double scale, Object,
                             Objects ofScores, Objects ofMask) {
  for (const Tensor &x : {q, k, v})
    requireRank("query, key and value", x, 4, 4);
  require(!blockMask.empty(),
          "expected a block mask that ends with its function");
  Attention op(q, k, v, {}, /*isCausal=*/false, scale, /*sharesHeads=*/true);
  Tensors inputs{op.scores};
  for (int64_t dim : dimRange(0, 4))
    inputs.push_back(positions(op.scores.shape(), dim));
  Tensor scores = vectorize(inputs, [&](ArrayRef<Tensor> elements) {
    Tensor isShown =
        callFunction(blockMask.back(), elements.drop_front(), ofMask);
    return where(
        isShown.to(DType::Bool),
        callFunction(scoreFunction, elements, ofScores).to(op.scores.dtype()),
        -infinity);
  });
  op.modified = scores;
  Tensor result = op.result(), largest = amax(scores, -1);
  Tensor total = sum(exp(scores - largest.unsqueeze(-1)), -1);
  Tensor logSum = where(largest == -infinity, largest, largest + log(total));
  return {result.shape() == q.shape() ? layoutLike(result, q)
                                      : contiguousCopy(result),
          contiguousCopy(logSum / std::numbers::ln2),
          contiguousCopy(largest / std::numbers::ln2)};
}

void addFlexAttention(Table &table) {
  table.laidOut(
      "higher_order.flex_attention(Tensor query, Tensor key, Tensor value, "
      "Any score_mod, Any[] block_mask, float scale, Any kernel_options, "
      "Any[] score_mod_other_buffers=[], Any[] mask_mod_other_buffers=[])",
      flexAttention);
}

} // namespace thunderc::importer
