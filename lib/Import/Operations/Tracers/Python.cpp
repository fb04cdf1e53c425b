//===- Python.cpp - Python's built-in functions and operators -------------===//

#include "Interpreter/Interpreter.h"
#include "Table/Table.h"

#include "llvm/Support/CheckedArithmetic.h"

#include <cmath>

namespace thunderc::importer {
namespace {

/// An operator on ints. It gives nothing on overflow or division by zero.
using Folder = std::optional<Tensor> (*)(int64_t, int64_t);

struct Operator {
  llvm::StringLiteral schema;
  /// What it means if an operand is a tensor.
  llvm::StringLiteral aten;
  Tensor (*onNumbers)(Tensor, Tensor);
  /// Sizes are computed with ints, so these results have to be known now.
  Folder onInts = nullptr;
  /// For a positive divisor. Other arithmetic is read back from its ops.
  Expr (*onSizes)(const Expr &, const Expr &) = nullptr;
};

template <Function F>
Tensor applied(Tensor a, Tensor b) {
  return apply(F, {a, b});
}

/// In Python, True + True is 2.
Tensor counted(const Tensor &x) { return x.is(Bools) ? x * 1 : x; }

template <Function F>
Tensor arithmetic(Tensor a, Tensor b) {
  return apply(F, {counted(a), counted(b)});
}

Tensor divisor(const Tensor &x) {
  if (!x.constant() || x.equals(0))
    builder().check(x != 0, FailureKind::Division,
                    "ZeroDivisionError: division by zero");
  return counted(x);
}

Tensor modulo(Tensor a, Tensor b) {
  return apply(Function::Remainder, {a, divisor(b)});
}

Tensor floorDivide(Tensor a, Tensor b) {
  Tensor quotient = apply(Function::Div, {a - modulo(a, b), counted(b)});
  return round(quotient);
}

Tensor floatPower(Tensor a, Tensor b) {
  return apply(Function::Pow, {a * 1.0, b});
}

/// An int to a negative power is a float. A square stays a size.
Tensor power(Tensor a, Tensor b) {
  if (!a.is(Bits) || !b.is(Integers))
    return arithmetic<Function::Pow>(a, b);
  if (!b.constant())
    builder().check(b >= 0, FailureKind::Assertion,
                    "an int to the power {} is a float, which is not supported "
                    "for a power that is known only at run time",
                    b);
  else if (Object(b).as<int64_t>() < 0)
    return floatPower(a, b);
  return b.equals(2) ? arithmetic<Function::Mul>(a, a)
                     : arithmetic<Function::Pow>(a, b);
}

std::optional<Tensor> foldFloorDivide(int64_t a, int64_t b) {
  if (b == 0 || a == Range::lowest)
    return std::nullopt;
  return llvm::divideFloorSigned(a, b);
}

std::optional<Tensor> foldModulo(int64_t a, int64_t b) {
  if (b == 0 || a == Range::lowest)
    return std::nullopt;
  return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

template <std::optional<int64_t> (*F)(int64_t, int64_t)>
std::optional<Tensor> checked(int64_t a, int64_t b) {
  std::optional<int64_t> result = F(a, b);
  require(result.has_value(), "the result does not fit in 64 bits");
  return result;
}

#define OPERANDS "(Tensor a, Tensor b)"
constexpr Operator operators[] = {
    {"operator.add" OPERANDS, "aten.add", arithmetic<Function::Add>,
     checked<llvm::checkedAdd<int64_t>>},
    {"operator.sub" OPERANDS, "aten.sub", arithmetic<Function::Sub>,
     checked<llvm::checkedSub<int64_t>>},
    {"operator.mul" OPERANDS, "aten.mul", arithmetic<Function::Mul>,
     checked<llvm::checkedMul<int64_t>>},
    {"operator.truediv" OPERANDS, "aten.div",
     [](Tensor a, Tensor b) { return a / divisor(b); }},
    {"operator.floordiv" OPERANDS, "aten.floor_divide", floorDivide,
     foldFloorDivide, floorDiv},
    {"operator.mod" OPERANDS, "aten.remainder", modulo, foldModulo, mod},
    {"operator.pow" OPERANDS, "aten.pow", power},
    {"math.pow" OPERANDS, "aten.pow", floatPower},
    {"operator.and_" OPERANDS, "aten.bitwise_and", applied<Function::And>},
    {"operator.or_" OPERANDS, "aten.bitwise_or", applied<Function::Or>},
    {"operator.xor" OPERANDS, "aten.bitwise_xor", applied<Function::Xor>},
    {"operator.lshift" OPERANDS, "aten.__lshift__",
     arithmetic<Function::ShiftLeft>},
    {"operator.rshift" OPERANDS, "aten.__rshift__",
     arithmetic<Function::ShiftRight>},
    {"operator.eq" OPERANDS, "aten.eq", applied<Function::Eq>},
    {"operator.ne" OPERANDS, "aten.ne", applied<Function::Ne>},
    {"operator.lt" OPERANDS, "aten.lt", applied<Function::Lt>},
    {"operator.le" OPERANDS, "aten.le", applied<Function::Le>},
    {"operator.gt" OPERANDS, "aten.gt", applied<Function::Gt>},
    {"operator.ge" OPERANDS, "aten.ge", applied<Function::Ge>},
    {"torch.sym_max|python.max" OPERANDS, "aten.maximum",
     applied<Function::Maximum>,
     [](int64_t a, int64_t b) -> std::optional<Tensor> {
       return std::max(a, b);
     }},
    {"torch.sym_min|python.min" OPERANDS, "aten.minimum",
     applied<Function::Minimum>,
     [](int64_t a, int64_t b) -> std::optional<Tensor> {
       return std::min(a, b);
     }},
};
#undef OPERANDS

Object evaluate(const Operator &op, const Tensor &a, const Tensor &b) {
  if (!a.isNumber() || !b.isNumber())
    return call(op.aten, {a, b});
  if (op.onInts && a.constant() && b.constant() && a.is(Bits) && b.is(Bits))
    if (std::optional<Tensor> result =
            op.onInts(Object(a).as<int64_t>(), Object(b).as<int64_t>()))
      return *result;
  if (op.onSizes)
    if (std::optional<Expr> y = knownSize(b); y && provablyLessEqual(0, *y))
      if (std::optional<Expr> x = knownSize(a); x && demandLess(0, *y))
        return op.onSizes(*x, *y);
  return op.onNumbers(a, b);
}

Object negate(Tensor x) {
  if (!x.isNumber())
    return call("aten.neg", {x});
  return x.is(Bits) ? call("operator.sub", {0, x}) : -x;
}

Tensor toFloat(const Object &x) {
  if (const auto *text = x.getIf<std::string>()) {
    double number = 0;
    require(!text->empty() && llvm::to_float(*text, number),
            "could not convert the string '{0}' to float", *text);
    return number;
  }
  Tensor number = x.as<Tensor>().item();
  return number.constant() ? x.as<double>() : number.to(DType::F64).item();
}

Tensor toInt(const Tensor &x) {
  return x.is(Integers) ? x.item() : x.item().to(DType::I64).item();
}

/// Takes a list, or its items.
Object total(SmallVector<Object, 4> terms) {
  Object sum = 0;
  for (const Object &term : terms)
    for (const Object &item : term.sequence().value_or(term))
      sum = call("operator.add", {sum, item});
  return sum;
}

/// Those that PyTorch traces on symbolic floats.
constexpr Function mathFunctions[] = {
    Function::Sqrt, Function::Log2, Function::Sin,  Function::Cos,
    Function::Tan,  Function::Asin, Function::Acos, Function::Atan,
    Function::Sinh, Function::Cosh, Function::Tanh};

Object subscript(const Object &container, const Object &key) {
  if (container.getIf<Tensor>())
    return call("torch.getitem", {container, key});
  // Without a copy, since each piece of a split is taken this way.
  require(container.sequence().has_value(), "expected a list, but got {0}",
          container.describe());
  ArrayRef<Object> items = container.sequence().value_or(ArrayRef<Object>());
  auto index = key.as<int64_t>();
  auto length = static_cast<int64_t>(items.size());
  require(index >= -length && index < length,
          "index {0} is out of range for a sequence of length {1}", index,
          length);
  return items[index < 0 ? index + length : index];
}

} // namespace

void addPython(Table &table) {
  for (const Operator &op : operators)
    table.laidOut(op.schema,
                  [&](Tensor a, Tensor b) { return evaluate(op, a, b); });
  table.laidOut("operator.neg(Tensor a)", negate);
  table.laidOut("operator.pos(Tensor a)", [](Tensor x) { return x; });
  table.laidOut("operator.invert(Tensor a)", [](Tensor x) {
    return x.isNumber() ? ~counted(x) : call("aten.bitwise_not", {x});
  });
  table.laidOut("operator.not_|torch.sym_not(Tensor a)",
                [](Tensor x) { return x.item() == 0; });
  table.laidOut("operator.getitem(Any a, Any key)", subscript);

  table.laidOut("python.float|torch.sym_float(Any x)", toFloat);
  table.laidOut("python.int|torch.sym_int|math.trunc(Tensor x)", toInt);
  table.laidOut("math.floor(Scalar x)",
                [](Tensor x) { return toInt(floor(x)); });
  table.laidOut("math.ceil(Scalar x)", [](Tensor x) { return toInt(ceil(x)); });
  table.laidOut("python.round(Scalar x, int? ndigits=None)",
                [](Tensor x, Object digits) {
                  require(digits.isNone(), "ndigits is not supported");
                  return toInt(round(x));
                });
  table.laidOut("operator.abs|python.abs(Tensor x)", [](Tensor x) -> Object {
    if (!x.isNumber())
      return call("aten.abs", {x});
    return x.is(Bits) ? call("python.max", {x, negate(x)}) : abs(x);
  });
  table.laidOut("torch.sym_sum(*Any terms)", total);
  for (Function function : mathFunctions)
    table.laidOut(table.keep(llvm::formatv(
                      "math.{0}|torch._sym_{0}|torch.sym_{0}(Scalar x)",
                      info(function).name)),
                  [=](Tensor x) { return apply(function, x); });
  table.laidOut("torch.sym_ite(Scalar condition, Scalar a, Scalar b)", where);
  table.laidOut(
      "python.complex(float real, float imag=0)",
      [](double real, double imag) { return std::complex(real, imag); });
  table.laidOut(
      "python.slice(SymInt? start, SymInt? stop, SymInt? step=None)",
      [](std::optional<Expr> start, std::optional<Expr> stop,
         std::optional<Expr> step) { return Slice{start, stop, step}; });
  table.laidOut("torch.set_default_dtype(ScalarType d)", [](DType dtype) {
    requireKind(dtype, Floats);
    defaultDType() = dtype;
  });
  // The target is chosen when compiling, whatever device the trace names.
  table.laidOut("python.device|torch.device|devices.Device(str type, int? "
                "index=None)",
                [] { return Symbol{"a device"}; });
}

} // namespace thunderc::importer
