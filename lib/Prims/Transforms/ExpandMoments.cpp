//===- ExpandMoments.cpp - Variance as sums -------------------------------===//
//
// For any centre c and d = x - c, the squared deviations from the mean add up
// to sum(d*d) - sum(d)^2 / n. The subtraction is harmless if c is near the
// mean, or if the sums have digits to spare. The mean is c + sum(d) / n.
//
//===----------------------------------------------------------------------===//

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Hints.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Source.h"

#include <cfloat>

namespace thunderc::prims {
#define GEN_PASS_DEF_EXPANDMOMENTS
#include "thunderc/Prims/Passes.h.inc"
} // namespace thunderc::prims

using namespace thunderc;
using namespace thunderc::prims;

/// What stays in the smallest L2 cache of any target, with room to spare.
static constexpr int64_t cachedElements = 64 << 10;

/// Whether the memory that one result is spread over is still in cache when a
/// second pass comes back to it.
static bool staysInCache(VarMeanOp op) {
  Exprs sizes(sizesOf(op.getInput()));
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (!llvm::is_contained(op.getDims(), static_cast<int64_t>(dim)))
      size = 1;
  return Layout{sizes, stridesOf(op.getInput())}.span().hint() <=
         cachedElements;
}

/// A sum of equal elements rounds, or overflows. Near their mean, the largest
/// is a better centre: it is exact, so that no difference is left to square.
static Value centreOf(Builder &b, Value x, ArrayRef<int64_t> dims, Value mean) {
  auto apply = [&](Function function, auto... operands) {
    return b.elementwise(function, {operands...});
  };
  // Some hundred units in the last place, whose squares are exact too.
  double near = dtypeOf(x) == DType::F64 ? 0x1p-45 : 0x1p-16;
  Value largest = b.reduce(Combiner::Max, x, dims);
  Value isApart = apply(
      Function::Gt, apply(Function::Abs, apply(Function::Sub, largest, mean)),
      apply(Function::Mul, apply(Function::Abs, mean), b.fullLike(mean, near)));
  return apply(Function::Where, isApart, mean, largest);
}

static void expand(VarMeanOp op) {
  Builder b(op);
  ArrayRef<int64_t> dims = op.getDims();
  ArrayRef<Expr> sizes = sizesOf(op.getInput());
  ArrayRef<Expr> resultSizes = sizesOf(op.getMean());
  DType dtype = dtypeOf(op.getInput());
  // Widened floats have the digits to spare that f64 itself lacks.
  auto widened = op.getInput().getDefiningOp<ConvertOp>();
  bool isFull = dtype == DType::F64 &&
                !(widened && is(dtypeOf(widened.getInput()), Floats));
  bool twoPasses = dtype == DType::F64 ? isFull : staysInCache(op);
  DType wide = twoPasses ? computeType(dtype) : DType::F64;

  auto apply = [&](Function function, auto... operands) {
    return b.elementwise(function, {operands...});
  };
  auto number = [&](double value) { return b.full(resultSizes, wide, value); };
  Expr elements = 1;
  for (int64_t dim : dims)
    elements *= sizes[dim];
  Value count = b.convert(b.iota(resultSizes, elements), wide);
  Value x = b.convert(op.getInput(), wide);

  Value centre, rough;
  if (twoPasses) {
    rough = apply(Function::Div, b.reduce(Combiner::Sum, x, dims), count);
    centre = typeOf(x).isEmpty() ? rough : centreOf(b, x, dims, rough);
  } else {
    Exprs first = axesOf(resultSizes);
    for (int64_t dim : dims)
      first.insert(first.begin() + dim, 0);
    centre = b.reindex(x, resultSizes, first);
    centre = apply(Function::Where, apply(Function::IsFinite, centre), centre,
                   number(0));
  }
  Value d = apply(Function::Sub, x, b.broadcastOver(centre, sizes, dims));
  Value sum = b.reduce(Combiner::Sum, d, dims);
  Value shift = apply(Function::Div, sum, count);
  // Where the squares overflow, the correction must not make that a NaN.
  Value correction = apply(Function::Mul, sum, shift);
  Value squares =
      apply(Function::Sub, b.dot(d, d, dims),
            apply(Function::Where, apply(Function::IsFinite, sum),
                  apply(Function::Minimum, correction,
                        number(wide == DType::F64 ? DBL_MAX : FLT_MAX)),
                  correction));
  Value freedom =
      apply(Function::Sub, count, number(op.getCorrection().convertToDouble()));
  Value variance =
      apply(Function::Div, apply(Function::Maximum, squares, number(0)),
            apply(Function::Maximum, freedom, number(0)));
  Value mean = apply(Function::Add, centre, shift);
  // An infinite element leaves no finite differences.
  if (twoPasses)
    mean = apply(Function::Where, apply(Function::IsFinite, mean), mean, rough);
  op->replaceAllUsesWith(
      ValueRange{b.convert(variance, dtype), b.convert(mean, dtype)});
  op.erase();
}

static bool computes(Operation *op, ArrayRef<Function> functions) {
  auto elementwise = dyn_cast_if_present<ElementwiseOp>(op);
  return elementwise &&
         llvm::is_contained(functions, elementwise.getFunction());
}

/// Follows a tensor back through steps that keep a NaN.
static Source originOf(Value tensor) {
  Source source = Source::of(tensor);
  for (;;) {
    Operation *op = source.tensor.getDefiningOp();
    if (!is(dtypeOf(source.tensor), Floats) ||
        (!isa_and_present<ConvertOp, CloneOp>(op) &&
         !computes(op, {Function::Add, Function::Sqrt, Function::Rsqrt})))
      return source;
    source = Source::of(op->getOperand(0), source.index);
  }
}

static bool isOnlyScaledBy(Value tensor, const Source &origin) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    return isa<CloneOp>(user)
               ? isOnlyScaledBy(user->getResult(0), origin)
               : computes(user, {Function::Mul, Function::Div}) &&
                     originOf(user->getOperand(1)) == origin;
  });
}

/// Whether a mean is only subtracted from what its own variance then scales. If
/// that is NaN, the mean makes no difference.
static bool onlyStandardizes(Value mean) {
  Source origin = originOf(mean);
  auto moments = origin.tensor.getDefiningOp<VarMeanOp>();
  return moments && llvm::all_of(mean.getUsers(), [&](Operation *user) {
           if (isa<IndexingOp, ConvertOp, CloneOp>(user))
             return onlyStandardizes(user->getResult(0));
           return computes(user, Function::Sub) &&
                  isOnlyScaledBy(user->getResult(0),
                                 {moments.getVariance(), origin.index});
         });
}

namespace {
struct ExpandMoments : impl::ExpandMomentsBase<ExpandMoments> {
  void runOnOperation() override {
    getOperation().walk([](ElementwiseOp add) {
      if (add->removeAttr(runningMeanAttrName) && onlyStandardizes(add))
        add.replaceAllUsesWith(add->getOperand(0));
    });
    getOperation().walk(expand);
    getOperation().walk(updateType);
  }
};
} // namespace
