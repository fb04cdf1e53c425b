//===- Promotion.cpp - PyTorch's type promotion ---------------------------===//

#include "Values/Sizes/Sizes.h"
#include "Values/Tensor.h"

#include <cmath>

namespace thunderc::importer {

DType &defaultDType() {
  static thread_local DType dtype = DType::F32;
  return dtype;
}

DType defaultComplexDType() {
  return defaultDType() == DType::F64 ? DType::C128 : DType::C64;
}

static bool isWideUnsigned(DType dtype) {
  return dtype == DType::U16 || dtype == DType::U32 || dtype == DType::U64;
}

DType promoteTypes(DType a, DType b) {
  if (a == b)
    return a;
  if (std::pair(info(a).kind, info(a).bytes) >
      std::pair(info(b).kind, info(b).bytes))
    std::swap(a, b);
  require((is(b, Floats) || !(isWideUnsigned(a) || isWideUnsigned(b))) &&
              !isFloat8(a) && !isFloat8(b),
          "promotion is not supported for {0} and {1}", a, b);
  if (a == DType::F64 && b == DType::C64)
    return DType::C128;
  if (info(a).kind == info(b).kind && info(a).bytes == info(b).bytes)
    return is(a, Floats) ? DType::F32 : DType::I16;
  return b;
}

/// A less important operand counts only if it is of a higher kind.
static std::optional<DType> combine(std::optional<DType> major,
                                    std::optional<DType> minor) {
  if (!major || !minor)
    return major ? major : minor;
  if (info(*minor).kind <= info(*major).kind)
    return major;
  if (is(*major, Floats)) {
    require(major != DType::F16, "the dtype torch.complex32 is not supported");
    return major == DType::F64 ? DType::C128 : DType::C64;
  }
  return minor;
}

DType commonType(ArrayRef<Tensor> operands) {
  std::optional<DType> dimensioned, zeroDimensional, numbers;
  for (const Tensor &operand : operands) {
    DType dtype = operand.dtype();
    if (operand.isNumber() && operand.is(Inexact))
      dtype = operand.is(Floats) ? defaultDType() : defaultComplexDType();
    std::optional<DType> &group = operand.isNumber()    ? numbers
                                  : operand.rank() == 0 ? zeroDimensional
                                                        : dimensioned;
    group = promoteTypes(group.value_or(dtype), dtype);
  }
  std::optional<DType> result =
      combine(dimensioned, combine(zeroDimensional, numbers));
  require(result.has_value(), "expected a non-empty list of tensors");
  return result.value_or(DType::F32);
}

DType floatType(DType dtype) {
  return is(dtype, Inexact) ? dtype : defaultDType();
}

double largestFloat(DType dtype) {
  if (isFloat8(dtype))
    return dtype == DType::F8E4M3 ? 448 : 57344;
  if (isHalf(dtype))
    return dtype == DType::F16 ? 0x1.ffcp15 : 0x1.fep127;
  return realType(dtype) == DType::F32 ? std::numeric_limits<float>::max()
                                       : std::numeric_limits<double>::max();
}

void requireKind(DType dtype, DTypeKinds kinds) {
  require(is(dtype, kinds), "not implemented for dtype {0}", dtype);
}

static constexpr char overflows[] =
    "the value cannot be converted to type {0} without overflow";

/// The finite numbers that eager converts to the dtype.
static std::pair<double, double> boundsOf(DType dtype, bool isInteger) {
  if (is(dtype, Inexact))
    return {-largestFloat(dtype), largestFloat(dtype)};
  // Eager lets a negative int wrap into an unsigned dtype.
  bool isSigned = info(dtype).isSigned;
  double limit =
      std::ldexp(1.0, 8 * static_cast<int>(info(dtype).bytes) - isSigned);
  return {isSigned ? -limit : isInteger ? 1 - limit : 0, limit - 1};
}

static bool fits(const Number &number, DType dtype) {
  std::complex<double> value = toComplex(number);
  if (is(dtype, Bools))
    return true;
  if (value.imag() != 0 && !(is(dtype, Complexes) && fits(value.imag(), dtype)))
    return false;
  double real = value.real();
  if (is(dtype, Inexact))
    return !std::isfinite(real) || std::abs(real) <= largestFloat(dtype);
  bool isInteger = std::holds_alternative<int64_t>(number);
  auto [least, most] = boundsOf(dtype, isInteger);
  return (isInteger && info(dtype).bytes == 8) ||
         (real >= least && real <= most);
}

/// The same test, of a number that is known only in the call.
static void checkThatItFits(const Tensor &number, DType dtype) {
  std::string message = llvm::formatv(overflows, dtype);
  if (number.is(Complexes) && is(dtype, Numbers)) {
    if (is(dtype, Complexes))
      checkThatItFits(imag(number), dtype);
    else
      builder().check(imag(number) == 0, FailureKind::Assertion, message);
    return checkThatItFits(real(number), dtype);
  }
  bool isInteger = number.is(Integers);
  if (number.is(Bools) || is(dtype, Bools) || realType(dtype) == DType::F64 ||
      (isInteger &&
       (is(dtype, Inexact) ? dtype != DType::F16 : info(dtype).bytes == 8)))
    return;
  auto [least, most] = boundsOf(dtype, isInteger);
  if (isOfSizes(number)) {
    Expr size = sizeOf(number);
    require(demandAtMost(static_cast<int64_t>(least), size) &&
                demandAtMost(size, static_cast<int64_t>(most)),
            overflows, dtype);
    return;
  }
  Tensor holds = (number >= least) & (number <= most);
  builder().check(is(dtype, Inexact) ? holds | ~isfinite(number) : holds,
                  FailureKind::Assertion, message);
}

void requireFits(const Tensor &number, DType dtype) {
  std::optional<Number> constant = number.constant();
  require(!constant || fits(*constant, dtype), overflows, dtype);
  if (!constant && number.isNumber())
    checkThatItFits(number, dtype);
}

Tensor checkedCast(const Tensor &number, DType dtype) {
  requireFits(number, dtype);
  return number.to(dtype);
}

Tensor scalarTensor(const Tensor &number, DType dtype) {
  requireFits(number, isHalf(dtype) ? DType::F64 : dtype);
  return number.to(dtype);
}

} // namespace thunderc::importer
