//===- IntegerRules.cpp - Functions of integers and bools -----------------===//

#include "Element/Rules.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using arith::CmpIPredicate;

namespace thunderc {
namespace {

/// Divides by a number that is neither 0 nor -1.
Lanes divideSafely(Lanes a, Lanes b, bool isSigned, bool byConstant) {
  auto general = [&] {
    return isSigned ? a.emit<arith::DivSIOp>(b) : a.emit<arith::DivUIOp>(b);
  };
  if (byConstant || (a.width() > 32 && !a.features().fastBranches))
    return general();
  // Most 64-bit integers are small.
  if (a.width() > 32)
    return unlessAny(differs((a | b) >> 31, 0),
                     divideSafely(a.resize(32, true), b.resize(32, true),
                                  /*isSigned=*/true, /*byConstant=*/false)
                         .resize(64, true),
                     general);
  // Only floats are divided a vector at a time. With bits to spare, rounding
  // cannot carry the quotient to the next whole number.
  Builder &builder = a.builder();
  Type real = a.width() == 32 ? builder.getF64Type() : builder.getF32Type();
  Type integer = builder.getIntegerType(a.width());
  if (isSigned)
    return (a.cast<arith::SIToFPOp>(real) / b.cast<arith::SIToFPOp>(real))
        .cast<arith::FPToSIOp>(integer);
  return (a.cast<arith::UIToFPOp>(real) / b.cast<arith::UIToFPOp>(real))
      .cast<arith::FPToUIOp>(integer);
}

Lanes divide(Lanes a, Lanes b, bool isSigned) {
  bool byConstant = matchPattern(b, m_Constant());
  b = select(isEqual(b, 0), b.like(1), b);
  if (!isSigned)
    return divideSafely(a, b, isSigned, byConstant);
  Lanes negates = isEqual(b, -1);
  b = select(negates, b.like(1), b);
  return select(negates, -a, divideSafely(a, b, isSigned, byConstant));
}

Lanes truncatedRemainder(Lanes a, Lanes b, bool isSigned) {
  return a - divide(a, b, isSigned) * b;
}

Lanes flooredRemainder(Lanes a, Lanes b, bool isSigned) {
  Lanes rest = truncatedRemainder(a, b, isSigned);
  if (!isSigned)
    return rest;
  return select(differs(rest, 0) & ((rest ^ b) < 0), rest + b, rest);
}

Lanes constantPower(Lanes base, uint64_t exponent) {
  if (exponent <= 1)
    return exponent == 1 ? base : base.like(1);
  Lanes root = constantPower(base, exponent / 2);
  return exponent % 2 == 1 ? root * root * base : root * root;
}

/// Squares and multiplies until every lane has used up its unsigned exponent.
Lanes variablePower(Lanes base, Lanes exponent) {
  ImplicitLocOpBuilder &builder = base.builder();
  SmallVector<Value> start = {base.like(1), base, exponent};
  auto loop = scf::WhileOp::create(
      builder, ValueRange(start).getTypes(), start,
      [&](OpBuilder &, Location, ValueRange state) {
        scf::ConditionOp::create(builder, differs(base.wrap(state[2]), 0).any(),
                                 state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        Lanes product = base.wrap(state[0]);
        Lanes square = base.wrap(state[1]);
        Lanes bits = base.wrap(state[2]);
        scf::YieldOp::create(
            builder,
            ValueRange{select(differs(bits & 1, 0), product * square, product),
                       square * square, bits >> 1});
      });
  return base.wrap(loop.getResult(0));
}

Lanes power(Lanes base, Lanes exponent, bool isSigned) {
  APInt constant;
  if (matchPattern(exponent, m_ConstantInt(&constant)) &&
      constant.isNonNegative())
    return constantPower(base, constant.getZExtValue());
  if (!isSigned)
    return variablePower(base, exponent);
  // A negative power truncates to 0, but for those of 1 and -1.
  Lanes inverts = exponent < 0;
  Lanes product = variablePower(base, select(inverts, exponent & 1, exponent));
  return select(inverts & differs(base, 1) & differs(base, -1), base.like(0),
                product);
}

Lanes shift(Function function, Lanes a, Lanes count, bool isSigned) {
  unsigned largest = a.width() - 1;
  if (function == Function::ShiftRight && isSigned)
    return a.emit<arith::ShRSIOp>(count.emit<arith::MinUIOp>(largest));
  auto shifted = [&](Lanes x, Lanes by) {
    return function == Function::ShiftLeft ? x << by : x >> by;
  };
  if (a.width() < 64 || a.features().wideShifts)
    return select(count.compare(CmpIPredicate::ule, largest), shifted(a, count),
                  0);
  // LLVM's NVPTX back end drops that test, and then cuts the count to 32 bits.
  // Two shifts of up to 32 need none.
  count = count.emit<arith::MinUIOp>(64);
  return shifted(shifted(a, count >> 1), count - (count >> 1));
}

} // namespace

Lanes applyToIntegers(Function function, DType dtype,
                      ArrayRef<Lanes> operands) {
  bool isSigned = info(dtype).isSigned;
  Lanes a = operands.front();
  Lanes b = operands[operands.size() > 1 ? 1 : 0];
  auto isLess = [&](Lanes left, Lanes right) {
    return left.compare(isSigned ? CmpIPredicate::slt : CmpIPredicate::ult,
                        right);
  };

  switch (function) {
  case Function::Abs:
    return isSigned ? a.emit<math::AbsIOp>() : a;
  case Function::Neg:
    return -a;
  case Function::Sign:
    return isSigned ? atLeast(atMost(a, 1), -1) : a.emit<arith::MinUIOp>(1);
  case Function::Signbit:
    return isLess(a, a.like(0));
  case Function::IsFinite:
    return isEqual(a, a);
  case Function::Not:
    return a ^ -1;
  case Function::Ceil:
  case Function::Floor:
  case Function::Round:
  case Function::Trunc:
    return a;
  case Function::Add:
    return dtype == DType::Bool ? a | b : a + b;
  case Function::Sub:
    return a - b;
  case Function::Mul:
    return a * b;
  case Function::Fma:
    return a * b + operands[2];
  case Function::Div:
    return divide(a, b, isSigned);
  case Function::Fmod:
    return truncatedRemainder(a, b, isSigned);
  case Function::Remainder:
    return flooredRemainder(a, b, isSigned);
  case Function::Pow:
    return power(a, b, isSigned);
  case Function::Maximum:
    return isSigned ? a.emit<arith::MaxSIOp>(b) : a.emit<arith::MaxUIOp>(b);
  case Function::Minimum:
    return isSigned ? a.emit<arith::MinSIOp>(b) : a.emit<arith::MinUIOp>(b);
  case Function::And:
    return a & b;
  case Function::Or:
    return a | b;
  case Function::Xor:
    return a ^ b;
  case Function::ShiftLeft:
  case Function::ShiftRight:
    return shift(function, a, b, isSigned);
  case Function::Eq:
    return isEqual(a, b);
  case Function::Ne:
    return differs(a, b);
  case Function::Lt:
    return isLess(a, b);
  case Function::Gt:
    return isLess(b, a);
  case Function::Le:
    return isLess(b, a) ^ true;
  case Function::Ge:
    return isLess(a, b) ^ true;
  default:
    llvm_unreachable("the function does not accept integers");
  }
}

} // namespace thunderc
