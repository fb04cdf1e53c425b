//===- Scalars.cpp - Numbers in attributes --------------------------------===//

#include "thunderc/Prims/Types.h"

#include "mlir/IR/Builders.h"

#include <cmath>

using namespace thunderc;
using mlir::Attribute;
using mlir::MLIRContext;

Attribute thunderc::scalarAttr(int64_t value, DType dtype,
                               MLIRContext *context) {
  if (is(dtype, Inexact)) {
    // Through f64, a large integer would be rounded twice.
    bool isDouble = realType(dtype) == DType::F64;
    return scalarAttr(isDouble ? static_cast<double>(value)
                               : static_cast<float>(value),
                      dtype, context);
  }
  llvm::APInt bits = llvm::APInt(64, value).trunc(info(dtype).bytes * 8);
  if (dtype == DType::Bool)
    value = value != 0;
  else
    value =
        (info(dtype).isSigned ? bits.sext(64) : bits.zext(64)).getSExtValue();
  return mlir::Builder(context).getI64IntegerAttr(value);
}

Attribute thunderc::scalarAttr(double value, DType dtype,
                               MLIRContext *context) {
  if (dtype == DType::Bool)
    return scalarAttr(int64_t{value != 0}, dtype, context);
  if (dtype == DType::U64 && value >= 0x1p63 && value < 0x1p64)
    return scalarAttr(static_cast<int64_t>(static_cast<uint64_t>(value)), dtype,
                      context);
  if (is(dtype, Integers))
    return scalarAttr(std::abs(value) < 0x1p63 ? static_cast<int64_t>(value)
                                               : Range::lowest,
                      dtype, context);

  llvm::APFloat number(value);
  auto roundTo = [&](const llvm::fltSemantics &semantics) {
    bool inexact = false;
    number.convert(semantics, llvm::APFloat::rmNearestTiesToEven, &inexact);
  };
  if (realType(dtype) != DType::F64)
    roundTo(llvm::APFloat::IEEEsingle());
  if (isHalf(dtype))
    roundTo(dtype == DType::F16 ? llvm::APFloat::IEEEhalf()
                                : llvm::APFloat::BFloat());
  if (dtype == DType::F8E5M2)
    roundTo(llvm::APFloat::Float8E5M2());
  if (dtype == DType::F8E4M3) {
    number = llvm::APFloat(std::clamp(number.convertToFloat(), -448.F, 448.F));
    roundTo(llvm::APFloat::Float8E4M3FN());
  }
  return mlir::Builder(context).getF64FloatAttr(number.convertToDouble());
}

Function thunderc::functionOf(Combiner combiner) {
  static constexpr Function functions[] = {
      Function::Add, Function::Mul, Function::Maximum, Function::Minimum};
  return functions[llvm::to_underlying(combiner)];
}

Attribute thunderc::identityOf(Combiner combiner, DType dtype,
                               MLIRContext *context) {
  if (combiner == Combiner::Sum || combiner == Combiner::Prod)
    return scalarAttr(int64_t{combiner == Combiner::Prod}, dtype, context);
  bool lowest = combiner == Combiner::Max;
  if (is(dtype, Floats))
    return scalarAttr(lowest ? -HUGE_VAL : HUGE_VAL, dtype, context);
  int64_t bits = info(dtype).bytes * 8;
  if (!info(dtype).isSigned)
    return scalarAttr(int64_t{lowest ? 0 : -1}, dtype, context);
  return scalarAttr(lowest ? llvm::minIntN(bits) : llvm::maxIntN(bits), dtype,
                    context);
}
