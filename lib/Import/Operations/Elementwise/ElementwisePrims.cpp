//===- ElementwisePrims.cpp - Thunder's and primTorch's elementwise prims -===//

#include "Interpreter/Interpreter.h"
#include "Table/Table.h"

namespace thunderc::importer {

/// Prims neither promote nor broadcast, but for numbers and 0-d tensors.
static void requireAlike(ArrayRef<Tensor> operands, bool sameDtype = true) {
  for (const Tensor &a : operands)
    for (const Tensor &b : operands) {
      require(a.rank() == 0 || b.rank() == 0 ||
                  demandEqual(a.shape(), b.shape()),
              "the shapes {0} and {1} must match", a.shape(), b.shape());
      require(!sameDtype || a.isNumber() || b.isNumber() ||
                  a.dtype() == b.dtype(),
              "the dtypes {0} and {1} must match", a.dtype(), b.dtype());
    }
}

static Tensor compute(Function function, ArrayRef<Tensor> x) {
  if (function == Function::Pow)
    return pow(x[0], x[1]);
  if (llvm::is_contained({Function::Div, Function::Fmod, Function::Remainder},
                         function))
    return checkedDivision(function, x[0], x[1]);
  return apply(function, x);
}

static Tensor prim(Function function, ArrayRef<Tensor> operands) {
  requireAlike(operands);
  // Thunder does its arithmetic on numbers with prims too.
  if (llvm::all_of(operands, std::mem_fn(&Tensor::isNumber)))
    return compute(function, operands);
  // PyTorch runs these, which for complex numbers also multiply by 1.
  if ((function == Function::Add || function == Function::Sub) &&
      is(commonType(operands), Complexes))
    return call(function == Function::Add ? "aten.add" : "aten.sub",
                {operands[0], operands[1]})
        .as<Tensor>();
  bool scales = function == Function::Mul || function == Function::Div;
  return pointwise(operands, AnyKind,
                   scales ? Promotion::WideScalars : Promotion::Exact,
                   [&](ArrayRef<Tensor> x) { return compute(function, x); })
      .as<Tensor>();
}

static Tensor wherePrim(Tensor condition, Tensor a, Tensor b) {
  require(condition.is(Bools),
          "expected the condition to have dtype torch.bool, but got {0}",
          condition.dtype());
  requireAlike({a, b});
  requireAlike({condition, a, b}, /*sameDtype=*/false);
  DType dtype = commonType({a, b});
  if (a.isNumber() && b.isNumber())
    dtype = annotatedDType().value_or(dtype);
  Tensors operands = {condition, a.to(dtype), b.to(dtype)};
  return elementwiseLayout(apply(Function::Where, operands), operands);
}

void addElementwisePrims(Table &table) {
  auto add = [&](Function function, StringRef unary, StringRef binary) {
    if (info(function).arity == 1)
      table.laidOut(unary, [=](Tensor x) { return prim(function, x); });
    else
      table.laidOut(binary,
                    [=](Tensor a, Tensor b) { return prim(function, {a, b}); });
  };
#define FUNCTION(ENUMERATOR, NAME, ARITY, ...)                                 \
  if (ARITY < 3)                                                               \
    add(Function::ENUMERATOR, "prims." NAME "(Tensor self)",                   \
        "prims." NAME "(Tensor self, Tensor other)");
#include "thunderc/Prims/Functions.def"

  table.laidOut("prims.where(Tensor pred, Tensor a, Tensor b)", wherePrim);
  // Despite its name, eager rounds the product.
  table.laidOut("prims.fma(Tensor a, Tensor b, Tensor c)",
                [](Tensor a, Tensor b, Tensor c) {
                  return call("aten.add", {call("aten.mul", {a, b}), c});
                });
  table.alias("prims.shift_right_arithmetic", "prims.shift_right");
  table.alias("thunder.bitwise_left_shift", "prims.shift_left");
  table.alias("thunder.bitwise_right_shift", "prims.shift_right");
}

} // namespace thunderc::importer
