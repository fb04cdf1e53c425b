//===- Computing.cpp - Arithmetic, reductions and checks on Tensor --------===//

#include "Values/Sizes/Sizes.h"
#include "Values/Tensor.h"

namespace thunderc::importer {

/// Python's floats are f64, so they stay so until they meet a tensor.
static DType workingType(ArrayRef<Tensor> operands, bool needsFloats) {
  DType dtype = commonType(operands);
  if (needsFloats)
    dtype = floatType(dtype);
  bool onlyNumbers = llvm::all_of(operands, std::mem_fn(&Tensor::isNumber));
  return onlyNumbers && is(dtype, Inexact) ? promoteTypes(dtype, DType::F64)
                                           : dtype;
}

Tensor apply(Function function, ArrayRef<Tensor> operands) {
  Exprs shape = broadcastShape(operands);
  bool onlyNumbers = llvm::all_of(operands, std::mem_fn(&Tensor::isNumber));
  SmallVector<mlir::Value> inputs;
  if (function == Function::Where)
    inputs.push_back(operands.consume_front().expand(shape));
  DType dtype = function == Function::Where && !onlyNumbers
                    ? commonType(operands)
                    : workingType(operands, !(info(function).accepts & Bits));

  // Eager does not round a factor such as 0.1 to a 16-bit float first.
  bool widens = isHalf(dtype) &&
                (function == Function::Mul || function == Function::Div) &&
                llvm::any_of(operands, std::mem_fn(&Tensor::isNumber));
  for (const Tensor &operand : operands)
    inputs.push_back(operand.to(widens ? DType::F32 : dtype).expand(shape));
  Tensor result = builder().elementwise(function, inputs);
  result.weak = onlyNumbers;
  return widens ? result.to(dtype) : result;
}

Tensor operator/(const Tensor &a, const Tensor &b) {
  return apply(Function::Div,
               {is(commonType({a, b}), Inexact) ? a : a * 1.0, b});
}

Tensor Tensor::operator-() const {
  const auto *real = ir ? nullptr : std::get_if<double>(&known.value());
  return real ? Tensor(-*real) : apply(Function::Neg, *this);
}

Tensor Tensor::operator~() const { return apply(Function::Not, *this); }

Tensor pow(const Tensor &base, const Tensor &exponent) {
  DType dtype = workingType({base, exponent}, /*needsFloats=*/false);
  if (!exponent.constant() || base.isNumber())
    return apply(Function::Pow, {base, exponent});
  Tensor x = base.to(dtype).widen();
  bool inexact = is(dtype, Inexact);
  Tensor result = exponent.equals(0)                 ? fullLike(x, 1)
                  : exponent.equals(1)               ? x
                  : exponent.equals(2)               ? x * x
                  : exponent.equals(3)               ? x * x * x
                  : inexact && exponent.equals(0.5)  ? sqrt(x)
                  : inexact && exponent.equals(-0.5) ? rsqrt(x)
                  : inexact && exponent.equals(-1)   ? reciprocal(x)
                  : inexact && exponent.equals(-2)
                      ? reciprocal(x * x)
                      : apply(Function::Pow, {x, exponent});
  return result.to(dtype).expand(broadcastShape({base, exponent}));
}

Tensor conj(const Tensor &x) {
  return x.is(Complexes) ? makeComplex(real(x), -imag(x)) : x;
}

Tensor scaled(const Tensor &x, const Tensor &factor) {
  // A complex 1 is not neutral: its imaginary 0 times an infinity is NaN.
  return factor.equals(1) && !x.is(Complexes) ? x : x * factor.to(x.dtype());
}

int64_t limitOf(const Expr &size) {
  constexpr int64_t most = int64_t{1} << 32;
  require(demandAtMost(size, most), "a size of {0} is not supported", size);
  return std::min(size.range().max, most);
}

/// The parts of a product depend on each other, so no combiner can take them
/// apart. Each round multiplies one half of the factors by the other.
static Tensor complexProduct(const Tensor &x, ArrayRef<int64_t> dims) {
  Ints order(dims);
  Exprs shape{1};
  for (int64_t dim : dimRange(0, x.rank())) {
    if (llvm::is_contained(dims, dim)) {
      shape.front() = shape.front() * x.size(dim);
    } else {
      order.push_back(dim);
      shape.push_back(x.size(dim));
    }
  }
  Tensor factors = x.permute(order).reshape(shape);
  shape.front() = 1 - min(shape.front(), 1);
  factors = cat({factors, full(shape, 1, x.dtype())}, 0);
  Expr count = factors.size(0);
  for (int64_t step = 1, limit = limitOf(count); step < limit; step *= 2) {
    Expr size = ceilDiv(count, step), rest = ceilDiv(count, 2 * step);
    Expr pairs = size - rest;
    factors = cat({factors.slice(0, 0, pairs) * factors.slice(0, rest, size),
                   factors.slice(0, pairs, rest)},
                  0);
  }
  // Eager starts from 1, which shows in an infinite factor.
  return factors.select(0, 0) * std::complex<double>(1);
}

Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> dims,
              bool keepdim) {
  Ints wrapped = wrapDims(dims, x.rank());
  Tensor result = combiner == Combiner::Prod && x.is(Complexes)
                      ? complexProduct(x, wrapped)
                      : Tensor(builder().reduce(combiner, x, wrapped));
  return keepdim ? keepDims(result, dims, x.rank()) : result;
}

std::pair<Tensor, Tensor> varMean(const Tensor &x, ArrayRef<int64_t> dims,
                                  double correction, bool keepdim) {
  if (x.is(Complexes)) {
    auto [realVariance, realMean] = varMean(real(x), dims, correction, keepdim);
    auto [imagVariance, imagMean] = varMean(imag(x), dims, correction, keepdim);
    return {realVariance + imagVariance, makeComplex(realMean, imagMean)};
  }
  auto [variance, mean] =
      builder().varMean(x, wrapDims(dims, x.rank()), correction);
  if (!keepdim)
    return {variance, mean};
  return {keepDims(variance, dims, x.rank()), keepDims(mean, dims, x.rank())};
}

Tensor cat(ArrayRef<Tensor> pieces, int64_t dim) {
  DType dtype = commonType(pieces);
  require(pieces.front().rank() > 0, "a 0-d tensor cannot be concatenated");
  dim = wrapDim(dim, pieces.front().rank());
  auto fitted = [&](const Tensor &piece) {
    Exprs sizes(piece.shape());
    for (auto [k, size, first] :
         llvm::zip(dimRange(0, piece.rank()), sizes, pieces.front().shape()))
      if (k != dim && demandEqual(size, first))
        size = first;
    return withSizes(piece.to(dtype), sizes).value();
  };
  return builder().cat(llvm::map_to_vector(pieces, fitted), dim);
}

Tensor checkedIndex(const Tensor &index, const Expr &size, bool wrapNegative) {
  Tensor wide = index.to(DType::I64);
  builder().check(
      (wide >= (wrapNegative ? -size : 0)) & (wide < size), FailureKind::Index,
      "index {} is out of bounds for a dimension of size " + spelt(size), wide);
  return wrapNegative ? where(wide < 0, wide + size, wide) : wide;
}

Tensor checkedDivision(Function function, const Tensor &a, const Tensor &b) {
  Tensor result = apply(function, {a, b});
  // A constant is zero in some integer dtype only if its lowest byte is.
  Number constant = b.constant().value_or(false);
  const auto *integer = std::get_if<int64_t>(&constant);
  if (result.is(Integers) && result.numel() != 0 &&
      (!integer || *integer % 256 == 0))
    builder().check(b.to(result.dtype()) != 0, FailureKind::Division,
                    "ZeroDivisionError: integer division by zero");
  return result;
}

} // namespace thunderc::importer
