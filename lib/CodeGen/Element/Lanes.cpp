//===- Lanes.cpp - Formulas that emit themselves --------------------------===//

#include "Element/Lanes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace thunderc {

bool Lanes::isFloat() const {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

unsigned Lanes::width() const {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

Lanes Lanes::like(const Operand &operand) const {
  if (const auto *lanes = std::get_if<Lanes>(&operand.content))
    return *lanes;
  if (const auto *integer = std::get_if<int64_t>(&operand.content))
    return wrap(emitConstant(builder(), type(), *integer));
  return wrap(
      emitConstant(builder(), type(), std::get<double>(operand.content)));
}

std::optional<double> Lanes::asFloatConstant() const {
  Value source = value;
  if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    source = broadcast.getSource();
  APFloat number(0.0);
  if (!matchPattern(source, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

Lanes Lanes::resize(unsigned bits, bool isSigned) const {
  Type element = builder().getIntegerType(bits);
  if (bits < width())
    return cast<arith::TruncIOp>(element);
  return isSigned ? cast<arith::ExtSIOp>(element)
                  : cast<arith::ExtUIOp>(element);
}

Lanes Lanes::bits() const {
  return cast<arith::BitcastOp>(builder().getIntegerType(width()));
}

Lanes Lanes::regroup(unsigned bits) const {
  auto type = VectorType::get(lanesOf(value) * width() / bits,
                              builder().getIntegerType(bits));
  return wrap(vector::BitCastOp::create(builder(), type, value));
}

Lanes Lanes::asFloats() const {
  return cast<arith::BitcastOp>(width() == 16   ? builder().getF16Type()
                                : width() == 32 ? builder().getF32Type()
                                                : builder().getF64Type());
}

Lanes Lanes::compare(CmpFPredicate predicate, const Operand &other) const {
  return wrap(arith::CmpFOp::create(builder(), predicate, value, like(other)));
}

Lanes Lanes::compare(CmpIPredicate predicate, const Operand &other) const {
  return wrap(arith::CmpIOp::create(builder(), predicate, value, like(other)));
}

Value Lanes::any() const {
  if (!isa<VectorType>(type()))
    return value;
  return vector::ReductionOp::create(builder(), vector::CombiningKind::OR,
                                     value);
}

Lanes operator+(Lanes a, const Operand &b) {
  return a.isFloat() ? a.emit<arith::AddFOp>(b) : a.emit<arith::AddIOp>(b);
}
Lanes operator-(Lanes a, const Operand &b) {
  return a.isFloat() ? a.emit<arith::SubFOp>(b) : a.emit<arith::SubIOp>(b);
}
Lanes operator*(Lanes a, const Operand &b) {
  return a.isFloat() ? a.emit<arith::MulFOp>(b) : a.emit<arith::MulIOp>(b);
}
Lanes operator-(Lanes a) {
  return a.isFloat() ? a.emit<arith::NegFOp>() : a.like(0) - a;
}
Lanes operator/(Lanes a, const Operand &b) { return a.emit<arith::DivFOp>(b); }

Lanes operator&(Lanes a, const Operand &b) { return a.emit<arith::AndIOp>(b); }
Lanes operator|(Lanes a, const Operand &b) { return a.emit<arith::OrIOp>(b); }
Lanes operator^(Lanes a, const Operand &b) { return a.emit<arith::XOrIOp>(b); }
Lanes operator<<(Lanes a, const Operand &b) { return a.emit<arith::ShLIOp>(b); }
Lanes operator>>(Lanes a, const Operand &b) {
  return a.emit<arith::ShRUIOp>(b);
}

Lanes operator<(Lanes a, const Operand &b) {
  return a.isFloat() ? a.compare(CmpFPredicate::OLT, b)
                     : a.compare(CmpIPredicate::slt, b);
}
Lanes operator>(Lanes a, const Operand &b) { return a.like(b) < a; }
Lanes isEqual(Lanes a, const Operand &b) {
  return a.isFloat() ? a.compare(CmpFPredicate::OEQ, b)
                     : a.compare(CmpIPredicate::eq, b);
}
Lanes differs(Lanes a, const Operand &b) {
  return a.isFloat() ? a.compare(CmpFPredicate::UNE, b)
                     : a.compare(CmpIPredicate::ne, b);
}
Lanes isNan(Lanes a) { return a.compare(CmpFPredicate::UNO, a); }

Lanes select(Lanes condition, Lanes ifTrue, const Operand &ifFalse) {
  return condition.emit<arith::SelectOp>(ifTrue, ifTrue.like(ifFalse));
}
Lanes select(Lanes condition, double ifTrue, Lanes ifFalse) {
  return select(condition, ifFalse.like(ifTrue), ifFalse);
}

/// The instructions differ from a comparison only if the bound is zero or NaN.
static bool hasExtremum(Lanes bound) {
  return bound.features().extrema && bound.width() == 32 &&
         std::abs(bound.asFloatConstant().value_or(0)) > 0;
}

Lanes atLeast(Lanes x, const Operand &bound) {
  Lanes low = x.like(bound);
  return hasExtremum(low) ? x.emit<arith::MaximumFOp>(low)
                          : select(low > x, low, x);
}
Lanes atMost(Lanes x, const Operand &bound) {
  Lanes high = x.like(bound);
  return hasExtremum(high) ? x.emit<arith::MinimumFOp>(high)
                           : select(high < x, high, x);
}

SmallVector<Lanes, 2> unlessAny(Lanes rare, ArrayRef<Lanes> usual,
                                function_ref<SmallVector<Lanes, 2>()> general) {
  ImplicitLocOpBuilder &builder = rare.builder();
  SmallVector<Value> values(usual);
  auto branch = scf::IfOp::create(builder, ValueRange(values).getTypes(),
                                  rare.any(), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, llvm::to_vector_of<Value>(general()));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, values);
  return llvm::map_to_vector<2>(branch.getResults(),
                                [&](Value value) { return rare.wrap(value); });
}

Lanes unlessAny(Lanes rare, Lanes usual, function_ref<Lanes()> general) {
  return unlessAny(rare, ArrayRef(usual),
                   [&] { return SmallVector<Lanes, 2>{general()}; })
      .front();
}

Lanes abs(Lanes x) { return x.emit<math::AbsFOp>(); }

Lanes copySign(Lanes magnitude, Lanes sign) {
  return magnitude.emit<math::CopySignOp>(sign);
}

Lanes mulAdd(Lanes a, const Operand &b, const Operand &c) {
  return a.features().fma ? a.emit<math::FmaOp>(b, c) : a * b + c;
}

} // namespace thunderc
