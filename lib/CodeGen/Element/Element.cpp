//===- Element.cpp - Representations of dtypes, and casts -----------------===//

#include "Element/Element.h"
#include "Element/Float8.h"
#include "Element/Half.h"
#include "Element/Rules.h"

using namespace mlir;

namespace thunderc {
namespace {

/// Whether a cast of 64-bit integers would go lane by lane. Most of them fit in
/// 32 bits, for which there are instructions.
bool lacksWideCast(Lanes x) {
  return isa<VectorType>(x.type()) && !x.features().wideCasts;
}

/// What x86 gives: the smallest integer if `x` does not fit.
Lanes truncateToSigned(Lanes x, unsigned bits) {
  auto truncate = [&](unsigned width) {
    return x.cast<arith::FPToSIOp>(x.builder().getIntegerType(width));
  };
  auto general = [&] {
    return select(abs(x) < std::ldexp(1.0, static_cast<int>(bits) - 1),
                  truncate(bits), uint64_t{1} << (bits - 1));
  };
  if (bits == 32 && x.width() == 32)
    if (Value direct = x.instructions().truncate(x.builder(), x))
      return x.wrap(direct);
  if (bits < 64 || !lacksWideCast(x))
    return general();
  return unlessAny(abs(x).compare(arith::CmpFPredicate::UGE, 0x1p31),
                   truncate(32).resize(64, /*isSigned=*/true), general);
}

Lanes signedToFloat(Lanes x, Type real) {
  auto general = [&] { return x.cast<arith::SIToFPOp>(real); };
  if (x.width() < 64 || !lacksWideCast(x))
    return general();
  return unlessAny(differs((x + (int64_t{1} << 31)) >> 32, 0),
                   x.resize(32, /*isSigned=*/true).cast<arith::SIToFPOp>(real),
                   general);
}

Lanes floatToInteger(Lanes x, DType to) {
  if (to == DType::U64) {
    Lanes upper = truncateToSigned(x - 0x1p63, 64) ^ INT64_MIN;
    return select(x < 0x1p63, truncateToSigned(x, 64), upper);
  }
  // Eager reaches u8 through i64. An f32 too large for i32 ends in a zero byte,
  // so for it the cheaper way gives the same.
  bool needs64Bits = to == DType::I64 || to == DType::U32 ||
                     (to == DType::U8 && x.width() == 64);
  return truncateToSigned(x, needs64Bits ? 64 : 32)
      .resize(8 * info(to).bytes, /*isSigned=*/true);
}

} // namespace

Type ElementEmitter::registerType(DType dtype) {
  if (dtype == DType::Bool)
    return builder.getI1Type();
  return storageType(computeType(dtype));
}

Type ElementEmitter::storageType(DType dtype) {
  if (dtype == DType::F32)
    return builder.getF32Type();
  if (dtype == DType::F64)
    return builder.getF64Type();
  return builder.getIntegerType(8 * info(dtype).bytes);
}

Value ElementEmitter::fromStorage(Value stored, DType dtype) {
  Lanes x(builder, instructions, stored);
  if (dtype == DType::Bool)
    return differs(x, 0);
  if (isFloat8(dtype))
    return widenFloat8(x, dtype);
  return isHalf(dtype) ? widenHalf(x, dtype) : x;
}

Value ElementEmitter::toStorage(Value value, DType dtype) {
  Lanes x(builder, instructions, value);
  if (dtype == DType::Bool)
    return x.resize(8, /*isSigned=*/false);
  if (isFloat8(dtype))
    return narrowFloat8(x, dtype);
  return isHalf(dtype) ? narrowHalf(x, dtype) : x;
}

Value ElementEmitter::constant(Attribute value, DType dtype, Type shapedLike) {
  Type type = withElement(shapedLike, registerType(dtype));
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return emitConstant(builder, type, integer.getValue().getSExtValue());
  return emitConstant(builder, type, cast<FloatAttr>(value).getValueAsDouble());
}

Value ElementEmitter::apply(Function function, DType operandType,
                            ValueRange operands, Hints hints) {
  SmallVector<Lanes, 3> lanes;
  for (Value operand : operands)
    lanes.emplace_back(builder, instructions, operand);
  if (function == Function::Where)
    return select(lanes[0], lanes[1], lanes[2]);
  return is(operandType, Floats)
             ? applyToFloats(function, operandType, lanes, hints)
             : applyToIntegers(function, operandType, lanes);
}

Value ElementEmitter::combine(Function function, DType dtype, Value a,
                              Value b) {
  if (instructions.features.extrema && registerType(dtype).isF32()) {
    if (function == Function::Maximum)
      return arith::MaximumFOp::create(builder, a, b);
    if (function == Function::Minimum)
      return arith::MinimumFOp::create(builder, a, b);
  }
  return apply(function, dtype, {a, b});
}

Value ElementEmitter::convert(Value value, DType from, DType to, Hints hints) {
  if (from == to)
    return value;
  Lanes x(builder, instructions, value);
  bool isSigned = info(from).isSigned;
  if (to == DType::Bool)
    return differs(x, 0);
  if (is(to, Integers))
    return x.isFloat() ? floatToInteger(x, to)
                       : x.resize(8 * info(to).bytes, isSigned);

  Type real = registerType(to);
  if (x.isFloat())
    x = to == DType::F64 ? x.cast<arith::ExtFOp>(real)
                         : x.cast<arith::TruncFOp>(real);
  else
    x = isSigned ? signedToFloat(x, real) : x.cast<arith::UIToFPOp>(real);
  if (isFloat8(to))
    return widenFloat8(narrowFloat8(x, to), to);
  bool fitsAnyFloat = info(from).bytes == 1;
  return isHalf(to) && !fitsAnyFloat ? roundToHalf(x, to, hints) : x;
}

Value ElementEmitter::bitcast(Value value, DType from, DType to) {
  Lanes stored(builder, instructions, toStorage(value, from));
  return fromStorage(stored.cast<arith::BitcastOp>(storageType(to)), to);
}

} // namespace thunderc
