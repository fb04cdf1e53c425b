//===- FuseAttention.cpp - Attention that a trace spells out --------------===//
//
// Elements are compared, not tensors: the match walks back from one term of the
// second product, and carries its index through whatever views are on the way.
// A cast ends it, because a rounding between the steps makes another function.
//
//===----------------------------------------------------------------------===//

#include "thunderc/Prims/Attention.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Source.h"
#include "thunderc/Prims/UniqueOps.h"

#include "llvm/ADT/SetVector.h"

namespace thunderc::prims {
#define GEN_PASS_DEF_FUSEATTENTION
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// Longer rows are no heads: the products' own blocking serves them better.
static constexpr int64_t largestHead = 512;

namespace {
using Sources = SmallVector<Source, 3>;

class Match {
public:
  /// `side` is the operand of the second product that may hold the weights.
  Match(DotOp second, unsigned side)
      : second(second), side(side), sizes(sizesOf(second.getLhs())),
        key(second.getDims().front()) {}

  bool find();
  /// What takes the second product's place.
  Value build(UniqueOps &unique) const;

private:
  Source follow(Value tensor, ArrayRef<Expr> index);
  /// The operands of x, if it applies that function.
  Sources operandsOf(const Source &x, Function function);
  /// What x combines over all the keys, if it does.
  Sources termOf(const Source &x, Combiner combiner);
  bool findWeights(const Source &weights);
  bool findSoftmax(const Source &weights);
  bool findMask(const Source &scores);
  bool findProduct(Source scores);
  bool findAxes(const Source &weights);
  bool isOnlyUser() const;

  DotOp second, first;
  unsigned side;
  /// Of the second product's axes, and then of the one that the first sums.
  Exprs sizes;
  int64_t key, row = -1, column = -1;
  Source queries, keys, values, mask, logits;
  double scale = 1;
  std::optional<double> fill;
  bool fillsWhereTrue = false, isSafe = false;
  llvm::SmallPtrSet<Operation *, 32> passed;
};
} // namespace

static std::optional<double> numberOf(const Source &x) {
  auto full = x.tensor.getDefiningOp<FullOp>();
  auto real = full ? dyn_cast<mlir::FloatAttr>(full.getValue()) : nullptr;
  return real ? std::optional(real.getValueAsDouble()) : std::nullopt;
}

static bool uses(const Source &x, int64_t axis) {
  return llvm::any_of(x.index, [&](auto &e) { return e.usesAxis(axis); });
}

Source Match::follow(Value tensor, ArrayRef<Expr> index) {
  return Source::of(tensor, index, [&](Value view) {
    passed.insert(view.getDefiningOp());
    return false;
  });
}

Sources Match::operandsOf(const Source &x, Function function) {
  auto op = x.tensor.getDefiningOp<ElementwiseOp>();
  if (!op || op.getFunction() != function)
    return {};
  passed.insert(op);
  return llvm::map_to_vector<3>(
      op.getInputs(), [&](Value input) { return follow(input, x.index); });
}

Sources Match::termOf(const Source &x, Combiner combiner) {
  auto op = x.tensor.getDefiningOp<ReduceOp>();
  if (!op || op.getCombiner() != combiner || op.getDims().size() != 1 ||
      sizesOf(op.getInput())[op.getDims().front()] != sizes[key] ||
      uses(x, key))
    return {};
  passed.insert(op);
  Exprs index = x.index;
  index.insert(index.begin() + op.getDims().front(), axesOf(sizes)[key]);
  return {follow(op.getInput(), index)};
}

/// softmax(x), or as Core ATen has attention,
/// where(not any(not x == -inf), 0, softmax(x))
bool Match::findWeights(const Source &weights) {
  Sources choice = operandsOf(weights, Function::Where);
  if (choice.empty())
    return findSoftmax(weights);
  isSafe = true;
  Sources x = operandsOf(choice[0], Function::Not);
  x = x.empty() ? x : termOf(x[0], Combiner::Sum);
  for (Function function : {Function::Not, Function::Eq})
    x = x.empty() ? x : operandsOf(x[0], function);
  return !x.empty() && numberOf(x[1]) == -INFINITY &&
         numberOf(choice[1]) == 0.0 && findSoftmax(choice[2]) && x[0] == logits;
}

/// exp(x - max(x)) / sum(exp(x - max(x)))
bool Match::findSoftmax(const Source &weights) {
  Sources quotient = operandsOf(weights, Function::Div);
  if (Sources product = operandsOf(weights, Function::Mul); !product.empty()) {
    quotient = operandsOf(product[1], Function::Reciprocal);
    quotient.insert(quotient.begin(), product[0]);
  }
  if (quotient.size() != 2 ||
      termOf(quotient[1], Combiner::Sum) != Sources{quotient[0]})
    return false;
  Sources exponent = operandsOf(quotient[0], Function::Exp);
  Sources shifted =
      exponent.empty() ? Sources() : operandsOf(exponent[0], Function::Sub);
  if (shifted.empty())
    return false;
  logits = shifted[0];
  return termOf(shifted[1], Combiner::Max) == Sources{logits} &&
         findMask(logits);
}

/// x, x + mask, where(mask, x, fill) or where(mask, fill, x)
bool Match::findMask(const Source &scores) {
  if (Sources sum = operandsOf(scores, Function::Add); !sum.empty())
    return llvm::any_of(llvm::seq(2), [&](int k) {
      mask = sum[1 - k];
      return findProduct(sum[k]);
    });
  Sources choice = operandsOf(scores, Function::Where);
  if (choice.empty())
    return findProduct(scores);
  mask = choice[0];
  fillsWhereTrue = numberOf(choice[1]).has_value();
  fill = numberOf(choice[fillsWhereTrue ? 1 : 2]);
  return fill && *fill < 0 && findProduct(choice[fillsWhereTrue ? 2 : 1]);
}

/// q . k, perhaps multiplied or divided by a number
bool Match::findProduct(Source scores) {
  scale = 1;
  if (Sources product = operandsOf(scores, Function::Mul); !product.empty()) {
    bool isFirst = numberOf(product[0]).has_value();
    scale = numberOf(product[isFirst ? 0 : 1]).value_or(0);
    scores = product[isFirst ? 1 : 0];
  } else if (Sources ratio = operandsOf(scores, Function::Div);
             !ratio.empty()) {
    scale = 1 / numberOf(ratio[1]).value_or(INFINITY);
    scores = ratio[0];
  }
  first = scores.tensor.getDefiningOp<DotOp>();
  if (!std::isnormal(static_cast<float>(scale)) || !first ||
      first.getDims().size() != 1)
    return false;
  int64_t dim = first.getDims().front();
  sizes.push_back(sizesOf(first.getLhs())[dim]);
  scores.index.insert(scores.index.begin() + dim, axesOf(sizes).back());
  queries = Source::of(first.getLhs(), scores.index);
  keys = Source::of(first.getRhs(), scores.index);
  if (uses(queries, key))
    std::swap(queries, keys);
  return true;
}

/// The other axes are the batch.
bool Match::findAxes(const Source &weights) {
  auto rank = static_cast<int64_t>(sizes.size()) - 1;
  auto longest = [&](function_ref<bool(int64_t)> qualifies) {
    int64_t found = -1;
    for (int64_t axis : llvm::seq(rank))
      if (axis != key && axis != column && qualifies(axis) &&
          (found < 0 || sizes[axis] != 1))
        found = axis;
    return found;
  };
  column = longest([&](int64_t axis) { return !uses(weights, axis); });
  row = longest(
      [&](int64_t axis) { return !uses(keys, axis) && !uses(values, axis); });
  // A batch axis that the weights lack would compute them several times.
  bool repeats = longest([&](int64_t axis) {
                   return sizes[axis] != 1 && !uses(weights, axis);
                 }) >= 0;
  return row >= 0 && column >= 0 && !repeats && !uses(queries, key) &&
         std::max(sizes[column].hint(), sizes.back().hint()) <= largestHead;
}

/// Whether nothing else needs the scores, or anything made from them.
bool Match::isOnlyUser() const {
  llvm::SmallSetVector<Operation *, 32> reached;
  reached.insert(first);
  for (size_t k = 0; k < reached.size(); ++k)
    for (Operation *user : reached[k]->getUsers()) {
      if (user == second)
        continue;
      if (!passed.contains(user))
        return false;
      reached.insert(user);
    }
  return !reached.contains(values.tensor.getDefiningOp()) &&
         !(mask.tensor && reached.contains(mask.tensor.getDefiningOp()));
}

bool Match::find() {
  Exprs axes = axesOf(sizes);
  Source weights = follow(second->getOperand(side), axes);
  values = Source::of(second->getOperand(1 - side), axes);
  // With no keys the product is 0, where attention would divide 0 by 0.
  return provablyLess(0, sizes[key]) && findWeights(weights) &&
         !llvm::is_contained(sizes, 0) && findAxes(weights) && isOnlyUser();
}

Value Match::build(UniqueOps &unique) const {
  Builder b(second);
  auto depth = static_cast<int64_t>(sizes.size()) - 1;
  auto axesWith = [&](int64_t rows, int64_t columns) {
    auto axes = llvm::filter_to_vector(llvm::seq(depth), [&](int64_t axis) {
      return axis != row && axis != key && axis != column;
    });
    axes.append({rows, columns});
    return axes;
  };
  auto sizesAlong = [&](ArrayRef<int64_t> axes) {
    return llvm::map_to_vector<4>(axes, [&](int64_t k) { return sizes[k]; });
  };
  auto matrices = [&](const Source &x, int64_t rows, int64_t columns) {
    auto axes = axesWith(rows, columns);
    Exprs shape = sizesAlong(axes), positions(sizes.size());
    for (auto [axis, position] : llvm::zip_equal(axes, axesOf(shape)))
      positions[axis] = position;
    return b.reindex(x.tensor, shape,
                     llvm::map_to_vector<4>(x.index, [&](const Expr &e) {
                       return e.substituteAxes(positions);
                     }));
  };

  Source kept = mask;
  if (fillsWhereTrue)
    kept.tensor =
        unique
            .insert(b.elementwise(Function::Not, mask.tensor).getDefiningOp())
            ->getResult(0);
  Value q = matrices(queries, row, depth), k = matrices(keys, key, depth);
  Value v = matrices(values, key, column);
  Value m = mask.tensor ? matrices(kept, row, key) : nullptr;
  auto axes = axesWith(row, column);
  Value result = AttentionOp::create(
      b, typeOf(q).withSizes(sizesAlong(axes)), q, k, v, m, /*limit=*/nullptr,
      /*scores=*/nullptr, /*modified=*/nullptr, b.getF64FloatAttr(scale),
      fill ? b.getF64FloatAttr(*fill) : nullptr,
      /*causal=*/false, isSafe);
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(axes)));
  llvm::sort(order, [&](int64_t i, int64_t j) { return axes[i] < axes[j]; });
  return llvm::is_sorted(order) ? result : b.transpose(result, order);
}

static void fuse(mlir::Block &block) {
  UniqueOps unique;
  bool changed = false;
  // transformers spells out a mask even where it hides nothing.
  for (AttentionOp op : block.getOps<AttentionOp>())
    if (Value mask = op.getMask();
        mask && dtypeOf(mask) == DType::Bool && constantOf(mask) == true) {
      op.getMaskMutable().clear();
      changed = true;
    }
  for (DotOp dot : llvm::to_vector(block.getOps<DotOp>())) {
    DType dtype = dtypeOf(dot);
    if (!is(dtype, Floats) || isHalf(dtype) || dot.getDims().size() != 1 ||
        typeOf(dot.getLhs()).getRank() >= TensorType::maxRank / 2)
      continue;
    for (unsigned side : {0, 1})
      if (Match match(dot, side); match.find()) {
        dot.replaceAllUsesWith(match.build(unique));
        changed = true;
        break;
      }
  }
  if (changed)
    eraseDeadOps(block);
}

namespace {
struct FuseAttention : impl::FuseAttentionBase<FuseAttention> {
  void runOnOperation() override {
    // In the aliased program, an argument changes between its uses.
    for (auto function : getOperation().getOps<mlir::func::FuncOp>())
      if (!mayAlias(function))
        function.walk([](mlir::Block *block) { fuse(*block); });
  }
};
} // namespace
