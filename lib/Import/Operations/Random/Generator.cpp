//===- Generator.cpp - Tensors of random numbers --------------------------===//

#include "Operations/Random/Generator.h"
#include "Values/Precision.h"

#include "Values/Sizes/Scope.h"

#include "thunderc/Prims/Sizes.h"
#include "thunderc/Prims/Strides.h"
#include "thunderc/Runtime/SplitMix.h"

#include <numbers>

namespace thunderc::importer {

/// The key is drawn at the start of the block: elsewhere, that step would stand
/// between two kernels and keep them from fusing.
static Tensor keyOfBlock() {
  mlir::Block *block = builder().getBlock();
  auto bind =
      block->empty() ? nullptr : dyn_cast<prims::BindOp>(block->front());
  if (!bind || bind.getValue()) {
    auto start = mlir::OpBuilder::atBlockBegin(block);
    bind =
        prims::BindOp::create(start, builder().getLoc(), Value(),
                              ArrayRef(SizeScope::current().addDataSymbol({})));
  }
  return Tensor(bind.getSymbol().front()).to(DType::U64);
}

Tensor randomBits(ArrayRef<Expr> shape) {
  using runtime::goldenGamma;
  SizeScope &scope = SizeScope::current();
  require(scope.options->allowsRandom,
          "it is random, and its numbers would not be eager's");
  Tensor key = keyOfBlock();
  key = runtime::splitMix(key + ++scope.attempt.serial * goldenGamma, key);
  Tensor place = builder().iota(
      shape, Layout{shape, contiguousStrides(shape)}.offsetOf(axesOf(shape)));
  return runtime::splitMix(key + place.to(DType::U64) * goldenGamma, key);
}

/// So many of the highest bits, as a fraction.
static Tensor fraction(const Tensor &bits, int digits) {
  bool isWide = digits > 32;
  return (bits >> (64 - digits))
             .to(isWide ? DType::I64 : DType::I32)
             .to(isWide ? DType::F64 : DType::F32) *
         std::ldexp(1.0, -digits);
}

Tensor randomUniform(ArrayRef<Expr> shape, DType dtype) {
  requireKind(dtype, Inexact);
  require(!isFloat8(dtype), "not implemented for dtype {0}", dtype);
  if (is(dtype, Complexes)) {
    Tensor first = randomUniform(shape, realType(dtype));
    return makeComplex(first, randomUniform(shape, realType(dtype)));
  }
  return fraction(randomBits(shape), digitsOf(dtype));
}

Tensor randomBools(ArrayRef<Expr> shape, const Tensor &probability) {
  bool isWide = !probability.isNumber() && probability.dtype() == DType::F64;
  return fraction(randomBits(shape), isWide ? 53 : 24) < probability;
}

Tensor randomExponential(ArrayRef<Expr> shape) {
  return -log(fraction(randomBits(shape), 52) + 0x1p-53);
}

/// By Box and Muller's transform.
Tensor randomNormal(ArrayRef<Expr> shape, DType dtype) {
  requireKind(dtype, Inexact);
  require(!isFloat8(dtype), "not implemented for dtype {0}", dtype);
  Tensor bits = randomBits(shape), square, turns;
  if (realType(dtype) == DType::F64) {
    square = randomExponential(shape);
    turns = fraction(bits, 53);
  } else {
    square = -log(fraction(bits, 31) + 0x1p-32);
    turns = fraction(bits << 32, 24);
  }
  Tensor angle = (turns - 0.5) * (2 * std::numbers::pi);
  if (is(dtype, Complexes))
    return makeComplex(sqrt(square) * cos(angle), sqrt(square) * sin(angle));
  return sqrt(square * 2) * cos(angle);
}

} // namespace thunderc::importer
