//===- ExpandAttention.cpp - Attention as products and a softmax ----------===//

#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Passes.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_EXPANDATTENTION
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

static constexpr double infinity = std::numeric_limits<double>::infinity();

/// Sums over the last dimension of `a`, and that of `c` or the one before it.
static Value multiply(Builder &b, Value a, Value c, bool overRows) {
  int64_t rank = typeOf(a).getRank();
  Exprs sizes(sizesOf(a));
  sizes.insert(sizes.end() - 1, sizesOf(c)[overRows ? rank - 1 : rank - 2]);
  Exprs index = axesOf(sizes);
  index.erase(index.end() - 3);
  if (overRows)
    std::swap(index[rank - 2], index[rank - 1]);
  Value lhs = b.broadcastOver(a, sizes, rank - 1);
  return b.dot(lhs, b.reindex(c, sizes, index), rank, DotKind::Product);
}

static Value scoresOf(Builder &b, AttentionOp op, DType wide) {
  if (op.getModified())
    return op.getModified();
  Value queries = b.convert(op.getQueries(), wide);
  Value scores =
      multiply(b, queries, b.convert(op.getKeys(), wide), /*overRows=*/false);
  ArrayRef<Expr> sizes = sizesOf(scores);
  auto replaceUnless = [&](Value kept, Value x, double fill) {
    return b.elementwise(Function::Where, {kept, x, b.fullLike(x, fill)});
  };

  Expr depth = max(sizesOf(queries).back(), 1);
  Value scale;
  if (op.getScale())
    scale = b.full({}, wide, op.getScale()->convertToDouble());
  else if (depth.isConstant())
    scale = b.full({}, wide, 1 / std::sqrt(depth.constantTerm()));
  else
    scale = b.elementwise(Function::Rsqrt, b.convert(b.iota({}, depth), wide));
  scores = b.elementwise(Function::Mul, {scores, b.broadcast(scale, sizes)});

  if (Value mask = op.getMask(); op.getFill()) {
    scores = replaceUnless(mask, scores, op.getFill()->convertToDouble());
  } else if (mask) {
    Value bias = is(dtypeOf(mask), Bools)
                     ? replaceUnless(mask, b.fullLike(scores, 0), -infinity)
                     : b.convert(mask, wide);
    scores = b.elementwise(Function::Add, {scores, bias});
  }
  if (!op.getCausal())
    return scores;
  Exprs axes = axesOf(sizes);
  Value key = b.iota(sizes, axes.back()), row = b.iota(sizes, axes.end()[-2]);
  return replaceUnless(b.elementwise(Function::Le, {key, row}), scores,
                       -infinity);
}

static Value softmax(Builder &b, Value scores, bool isSafe) {
  int64_t last = typeOf(scores).getRank() - 1;
  Value largest = b.reduce(Combiner::Max, scores, last);
  Value isMasked =
      b.elementwise(Function::Eq, {largest, b.fullLike(largest, -infinity)});
  auto toRows = [&](Value x) {
    if (isSafe)
      x = b.elementwise(Function::Where, {isMasked, b.fullLike(x, 0), x});
    return b.broadcastOver(x, sizesOf(scores), last);
  };
  Value powers = b.elementwise(
      Function::Exp, b.elementwise(Function::Sub, {scores, toRows(largest)}));
  Value factor = b.elementwise(Function::Reciprocal,
                               b.reduce(Combiner::Sum, powers, last));
  return b.elementwise(Function::Mul, {powers, toRows(factor)});
}

static void expand(AttentionOp op) {
  Builder b(op);
  DType dtype = dtypeOf(op), wide = computeType(dtype);
  Value weights = softmax(b, scoresOf(b, op, wide), op.getSafe());
  Value result =
      multiply(b, weights, b.convert(op.getValues(), wide), /*overRows=*/true);
  op.replaceAllUsesWith(b.convert(result, dtype));
  op.erase();
}

namespace {
struct ExpandAttention : impl::ExpandAttentionBase<ExpandAttention> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](AttentionOp op) {
      auto fits = [&](Value heads) {
        return fitsGpuKernel(dtypeOf(op), sizesOf(heads).back());
      };
      if (!forGpu || !fits(op.getKeys()) || !fits(op.getValues()))
        expand(op);
    });
    getOperation().walk(updateType);
  }
};
} // namespace
