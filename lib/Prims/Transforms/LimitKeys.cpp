//===- LimitKeys.cpp - Attention reads only the filled part of a cache ----===//
//
// A masked key still spreads a NaN or an infinity, as in eager, and a large
// enough product makes up for a finite mask. So keys can go unread only if
// their magnitudes are known without reading them, which state allows.
//
//===----------------------------------------------------------------------===//

#include "Transforms/StateBound.h"

#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Source.h"

#include <map>

namespace thunderc::prims {
#define GEN_PASS_DEF_LIMITKEYS
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// A bias this far below its row's largest is meant to hide its key.
static constexpr double minHidingGap = 9000;
/// exp(-x) is 0 well before this, even in f64.
static constexpr double underflow = 1600;

namespace {
/// What a mask does to the keys. Both are 0-d.
struct Reach {
  /// One past the last key that any row sees.
  Value end;
  /// How far below its row's largest each later key's bias is, at least.
  Value gap;
};
} // namespace

/// What the mask adds to the scores, without the dimensions that only repeat.
static Value biasOf(Builder &b, AttentionOp op, const Source &mask) {
  Exprs sizes(sizesOf(op.getMask()));
  for (size_t dim = 0; dim + 1 < sizes.size(); ++dim)
    if (llvm::none_of(mask.index, [&](auto &e) { return e.usesAxis(dim); }))
      sizes[dim] = 1;
  Value stored = b.reindex(mask.tensor, sizes, mask.index);
  if (dtypeOf(stored) != DType::Bool)
    return b.convert(stored, DType::F32);
  double fill = op.getFill() ? op.getFill()->convertToDouble() : -HUGE_VAL;
  return b.elementwise(Function::Where, {stored, b.full(sizes, DType::F32, 0.0),
                                         b.full(sizes, DType::F32, fill)});
}

static Reach reachOf(Builder &b, Value bias) {
  ArrayRef<Expr> sizes = sizesOf(bias);
  auto all = llvm::to_vector(llvm::seq<int64_t>(std::ssize(sizes)));
  Value top = b.reduce(Combiner::Max, bias, all.back());
  Value gaps = b.elementwise(Function::Sub,
                             {b.broadcastOver(top, sizes, all.back()), bias});
  // A NaN is not hidden, nor is any key of a row that is all -inf.
  Value isHidden =
      b.elementwise(Function::Ge, {gaps, b.fullLike(gaps, minHidingGap)});
  Value ends = b.convert(b.iota(sizes, axesOf(sizes).back() + 1), DType::I32);
  ends = b.elementwise(Function::Where, {isHidden, b.fullLike(ends, 0), ends});
  gaps = b.elementwise(Function::Where,
                       {isHidden, gaps, b.fullLike(gaps, HUGE_VAL)});
  return {b.convert(b.reduce(Combiner::Max, ends, all), DType::I64),
          b.reduce(Combiner::Min, gaps, all)};
}

static void limit(AttentionOp op, const Reach &reach, StateBound &bound) {
  Builder b(op);
  auto number = [&](double value) { return b.full({}, DType::F32, value); };
  auto times = [&](Value x, Value y) {
    return b.elementwise(Function::Mul, {x, y});
  };
  Value ofCache = b.elementwise(
      Function::Maximum, {bound.of(op.getKeys()), bound.of(op.getValues())});
  // Two scores differ by at most this, also before they are scaled.
  double scale = op.getScale() ? op.getScale()->convertToDouble() : 1;
  Value depth = b.convert(b.iota({}, sizesOf(op.getKeys()).back()), DType::F32);
  Value spread =
      times(times(largestMagnitude(b, op.getQueries()), ofCache),
            times(depth, number(2 * std::max(std::abs(scale), 1.0))));
  Value isHarmless = b.elementwise(
      Function::Lt,
      {b.elementwise(Function::Add, {spread, number(underflow)}), reach.gap});
  Value all = b.iota({}, sizesOf(op.getMask()).back());
  op.getLimitMutable().assign(
      b.elementwise(Function::Where, {isHarmless, reach.end, all}));
}

namespace {
struct LimitKeys : impl::LimitKeysBase<LimitKeys> {
  using Base::Base;

  void runOnOperation() override {
    StateBound bound;
    SmallVector<AttentionOp> found;
    for (Operation *entry : entriesOf(getOperation())) {
      if (Signature::of(entry).isMeasurer())
        return;
      for (auto op : cast<mlir::func::FuncOp>(entry).getOps<AttentionOp>()) {
        StringRef keys = bound.keyOf(op.getKeys());
        StringRef values = bound.keyOf(op.getValues());
        // The bound is an f32, and a diagonal could hide a row's largest bias.
        if (!op.getMask() || op.getCausal() || keys.empty() || values.empty() ||
            dtypeOf(op) == DType::F64 || dtypeOf(op.getMask()) == DType::F64 ||
            typeOf(op).isEmpty() ||
            !sizesOf(op.getMask())
                 .back()
                 .range()
                 .isWithin({minKeys, INT32_MAX}))
          continue;
        bound.watch(keys);
        bound.watch(values);
        found.push_back(op);
      }
    }
    if (found.empty())
      return;
    bound.install(getOperation());

    // The layers of a model share their mask.
    using Key = std::tuple<const void *, const void *, std::vector<Expr>>;
    std::map<Key, Reach> reaches;
    for (AttentionOp op : found) {
      Source mask = Source::of(op.getMask());
      std::vector<Expr> place(mask.index.begin(), mask.index.end());
      place.push_back(sizesOf(op.getMask()).back());
      Reach &reach = reaches[{mask.tensor.getAsOpaquePointer(),
                              op.getFillAttr().getAsOpaquePointer(), place}];
      if (Builder b(op); !reach.end)
        reach = reachOf(b, biasOf(b, op, mask));
      limit(op, reach, bound);
    }
  }
};
} // namespace
