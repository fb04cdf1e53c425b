//===- Comparisons.cpp - ATen's operators that compare and choose ---------===//

#include "Table/Table.h"

namespace thunderc::importer {
using enum Promotion;

static Tensor choose(Tensor condition, Tensor a, Tensor b) {
  require(condition.is(Bools) || condition.dtype() == DType::U8,
          "expected the condition to be a bool tensor, but its dtype is {0}",
          condition.dtype());
  DType dtype = commonType({a, b});
  Tensors operands = {condition.to(DType::Bool), scalarTensor(a, dtype),
                      scalarTensor(b, dtype)};
  return elementwiseLayout(apply(Function::Where, operands), operands);
}

static Tensor maskedFill(Tensor x, Tensor mask, Tensor value) {
  require(mask.is(Bools), "only bool masks are supported, but got dtype {0}",
          mask.dtype());
  require(value.rank() == 0,
          "the value must be a 0-d tensor, but has shape {0}", value.shape());
  // Eager takes its number, which has to fit.
  if (promoteTypes(value.dtype(), x.dtype()) != x.dtype())
    value = value.item();
  return where(mask, checkedCast(value, x.dtype()), x);
}

static Object clamp(Tensor x, MaybeTensor low, MaybeTensor high) {
  require(low || high, "at least one of 'min' or 'max' must not be None");
  Tensors operands{x};
  for (const MaybeTensor &limit : {low, high})
    if (limit)
      operands.push_back(*limit);
  return pointwise(operands, low && high ? Reals : Ordered, Exact,
                   [&](ArrayRef<Tensor> y) {
                     for (const Tensor &limit : llvm::drop_begin(operands))
                       requireFits(limit, y[0].dtype());
                     Tensor result = low ? maximum(y[0], y[1]) : y[0];
                     return high ? minimum(result, y.back()) : result;
                   });
}

static Object isClose(Tensor a, Tensor b, double rtol, double atol,
                      bool equalNan) {
  require(a.dtype() == b.dtype(), "the dtypes {0} and {1} must match",
          a.dtype(), b.dtype());
  require(rtol >= 0 && atol >= 0,
          "rtol and atol must not be negative, but are {0} and {1}", rtol,
          atol);
  Tensor close = a == b, wide = b.to(floatType(b.dtype())),
         error = abs(a - wide);
  if (equalNan)
    close = close | (isnan(a) & isnan(b));
  if (rtol > 0 || atol > 0)
    close = close | (isfinite(error) & (error <= atol + abs(rtol * wide)));
  return elementwiseLayout(close, {a, b});
}

static Tensor heaviside(Tensor x, Tensor values) {
  require(x.dtype() == values.dtype(), "the dtypes {0} and {1} must match",
          x.dtype(), values.dtype());
  return elementwiseLayout(where(x == 0, values, (x > 0).to(x.dtype())),
                           {x, values});
}

#define OPERANDS "(Tensor self, Tensor other)"

void addComparisons(Table &table) {
  auto add = [&](StringRef schema, Function function) {
    table.pointwise(
        schema, info(function).accepts,
        [=](Tensor a, Tensor b) { return apply(function, {a, b}); }, Exact);
  };
#define BOTH(NAME) "aten." NAME ".{Tensor,Scalar}"
  add(BOTH("eq") OPERANDS, Function::Eq);
  add(BOTH("ne") "|" BOTH("not_equal") OPERANDS, Function::Ne);
  add(BOTH("lt") "|" BOTH("less") OPERANDS, Function::Lt);
  add(BOTH("le") "|" BOTH("less_equal") OPERANDS, Function::Le);
  add(BOTH("gt") "|" BOTH("greater") OPERANDS, Function::Gt);
  add(BOTH("ge") "|" BOTH("greater_equal") OPERANDS, Function::Ge);
#undef BOTH
  add("aten.maximum|aten.max.other" OPERANDS, Function::Maximum);
  add("aten.minimum|aten.min.other" OPERANDS, Function::Minimum);

  auto logical = [&](StringRef schema, Function function) {
    table.pointwise(
        schema, AnyKind,
        [=](Tensor a, Tensor b) {
          return apply(function, {a.to(DType::Bool), b.to(DType::Bool)});
        },
        Exact);
  };
  logical("aten.logical_and" OPERANDS, Function::And);
  logical("aten.logical_or" OPERANDS, Function::Or);
  logical("aten.logical_xor" OPERANDS, Function::Xor);

  table.pointwise(
      "aten.fmax|prims.fmax" OPERANDS, Ordered,
      [](Tensor a, Tensor b) { return where(isnan(a) | (a < b), b, a); },
      Exact);
  table.pointwise(
      "aten.fmin|prims.fmin" OPERANDS, Ordered,
      [](Tensor a, Tensor b) { return where(isnan(a) | (b < a), b, a); },
      Exact);
  table.laidOut("aten.clamp.{default,Tensor}|aten.clip.{default,Tensor}("
                "Tensor self, Tensor? min=None, Tensor? max=None)",
                clamp);
  table.laidOut("aten.clamp_min.{default,Tensor}(Tensor self, Tensor min)",
                [](Tensor x, Tensor low) { return clamp(x, low, {}); });
  table.laidOut("aten.clamp_max.{default,Tensor}(Tensor self, Tensor max)",
                [](Tensor x, Tensor high) { return clamp(x, {}, high); });
  table.laidOut("aten.where.{self,ScalarSelf,ScalarOther,Scalar}(Tensor "
                "condition, Tensor self, Tensor other)",
                choose);
  table.laidOut("aten.where(Tensor condition)", [](Tensor condition) {
    return call("aten.nonzero_numpy", {condition});
  });
  table.add("aten.masked_fill.{Scalar,Tensor}(Tensor self, Tensor mask, Tensor "
            "value)",
            maskedFill);
  table.laidOut("aten.heaviside(Tensor self, Tensor values)", heaviside);
  table.laidOut("aten.isclose(Tensor self, Tensor other, float rtol=1e-05, "
                "float atol=1e-08, bool equal_nan=False)",
                isClose);
}

} // namespace thunderc::importer
