//===- Tensor.h - What decompositions are written in ------------*- C++ -*-===//
//
// Everything here behaves as in PyTorch: dimensions may be negative, operands
// are promoted and broadcast, and what eager rejects is refused. For a prim
// that has no function here, use builder(): Tensor and mlir::Value convert both
// ways.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_VALUES_TENSOR_H
#define THUNDERC_IMPORT_VALUES_TENSOR_H

#include "Refusal.h"
#include "thunderc/Prims/Builder.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <complex>
#include <variant>

namespace thunderc::importer {

using Ints = SmallVector<int64_t, 4>;
using Number = std::variant<bool, int64_t, double, std::complex<double>>;
std::complex<double> toComplex(const Number &number);

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// It inserts at the end of the program, at the place of the running call.
prims::Builder &builder();

class Tensor;
/// Promotes and broadcasts; a function of floats takes integers as f32.
Tensor apply(Function function, ArrayRef<Tensor> operands);

/// A tensor, or a Python number, which is like a 0-d tensor that has the least
/// say in promotion.
class Tensor {
public:
  Tensor() = default;
  Tensor(mlir::Value value) : ir(value) {}
  Tensor(std::same_as<bool> auto number) : known(number) {}
  template <std::floating_point T>
  Tensor(T number) : known(double(number)) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Tensor(T number) : known(int64_t(number)) {}
  Tensor(std::complex<double> number) : known(number) {}
  /// A size, as a Python int.
  Tensor(const Expr &size);
  /// What `item` gives: a Python number that is known only at run time.
  Tensor item() const;

  mlir::Value value() const;
  operator mlir::Value() const { return value(); }

  bool isNumber() const { return !ir || weak; }
  /// The Python number that this is, or was converted or expanded from.
  std::optional<Number> constant() const { return known; }
  bool equals(double number) const {
    return known && toComplex(*known) == number;
  }
  DType dtype() const;
  bool is(DTypeKinds kinds) const { return thunderc::is(dtype(), kinds); }
  ArrayRef<Expr> shape() const;
  int64_t rank() const { return static_cast<int64_t>(shape().size()); }
  /// As in most of ATen, a 0-d tensor has size 1 in dimension 0.
  Expr size(int64_t dim) const;
  Expr numel() const { return product(shape()); }
  std::string describe() const;

  // None of these copies unless it must, and none gives a Python number.
  Tensor to(DType dtype) const;
  /// To f32, if it is a 16-bit float.
  Tensor widen() const { return to(computeType(dtype())); }
  Tensor expand(ArrayRef<Expr> shape) const;
  Tensor reshape(ArrayRef<Expr> shape) const;
  Tensor permute(ArrayRef<int64_t> dims) const;
  Tensor transpose(int64_t a, int64_t b) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor squeeze(int64_t dim) const;
  /// Needs 0 <= start <= end <= size.
  Tensor slice(int64_t dim, const Expr &start, const Expr &end,
               const Expr &step = 1) const;
  /// Needs 0 <= index < size.
  Tensor select(int64_t dim, const Expr &index) const;

#define OPERATOR(SPELLING, FUNCTION)                                           \
  friend Tensor operator SPELLING(const Tensor &a, const Tensor &b) {          \
    return apply(Function::FUNCTION, {a, b});                                  \
  }
  // clang-format off
  OPERATOR(+, Add) OPERATOR(-, Sub) OPERATOR(*, Mul) OPERATOR(&, And)
  OPERATOR(|, Or) OPERATOR(^, Xor) OPERATOR(<<, ShiftLeft)
  OPERATOR(>>, ShiftRight) OPERATOR(==, Eq) OPERATOR(!=, Ne) OPERATOR(<, Lt)
  OPERATOR(<=, Le) OPERATOR(>, Gt) OPERATOR(>=, Ge)
#undef OPERATOR
  /// True division, as in Python.
  friend Tensor operator/(const Tensor &a, const Tensor &b);
  // clang-format on
  Tensor operator-() const;
  Tensor operator~() const;

  friend Tensor apply(Function function, ArrayRef<Tensor> operands);

private:
  mlir::Value ir;
  std::optional<Number> known;
  bool weak = false;
};

using Tensors = SmallVector<Tensor, 2>;
SmallVector<mlir::Value> valuesOf(ArrayRef<Tensor> tensors);

//===----------------------------------------------------------------------===//
// Dtypes, dimensions and shapes
//===----------------------------------------------------------------------===//

/// torch.promote_types.
DType promoteTypes(DType a, DType b);
/// torch.result_type.
DType commonType(ArrayRef<Tensor> operands);
/// What `torch.get_default_dtype()` is at this point of the trace.
DType &defaultDType();
/// The complex dtype that goes with that.
DType defaultComplexDType();
/// The default dtype for bools and integers.
DType floatType(DType dtype);
double largestFloat(DType dtype);
void requireKind(DType dtype, DTypeKinds kinds);
/// Refuses a number that eager would not convert to the dtype, or fails the
/// call if it is known only then. A tensor passes.
void requireFits(const Tensor &number, DType dtype);
/// Converts a number that has to fit, as `full` does.
Tensor checkedCast(const Tensor &number, DType dtype);
/// Likewise, but as `scalar_tensor` does: a 16-bit float may overflow.
Tensor scalarTensor(const Tensor &number, DType dtype);

/// Makes a dimension non-negative. Rank 0 counts as 1.
int64_t wrapDim(int64_t dim, int64_t rank);
/// Also refuses repeats. For rank 0 the result is empty.
Ints wrapDims(ArrayRef<int64_t> dims, int64_t rank);
/// first, first + 1, ..., end - 1.
Ints dimRange(int64_t first, int64_t end);
Exprs broadcastShape(ArrayRef<Expr> a, ArrayRef<Expr> b);
Exprs broadcastShape(ArrayRef<Tensor> operands);
/// The axes of a view. Unlike axesOf it keeps those of size 1, whose strides
/// can decide the layout of a later result.
Exprs viewAxes(ArrayRef<Expr> sizes);

//===----------------------------------------------------------------------===//
// Computing
//===----------------------------------------------------------------------===//

inline Tensor full(ArrayRef<Expr> shape, const Tensor &number, DType dtype) {
  return number.to(dtype).expand(shape);
}
inline Tensor fullLike(const Tensor &model, const Tensor &number) {
  return full(model.shape(), number, model.dtype());
}
/// Each element is its own position along `dim`, as an i64.
Tensor positions(ArrayRef<Expr> shape, int64_t dim);

inline Tensor where(const Tensor &condition, const Tensor &a, const Tensor &b) {
  return apply(Function::Where, {condition, a, b});
}

// They take nothing but a Tensor, so that `sqrt(2.0)` is an error.
#define UNARY(NAME, FUNCTION)                                                  \
  Tensor NAME(const std::same_as<Tensor> auto &x) {                            \
    return apply(Function::FUNCTION, x);                                       \
  }
#define BINARY(NAME, FUNCTION)                                                 \
  inline Tensor NAME(const Tensor &a, const Tensor &b) {                       \
    return apply(Function::FUNCTION, {a, b});                                  \
  }
// clang-format off
UNARY(abs, Abs) UNARY(sign, Sign) UNARY(signbit, Signbit)
UNARY(isfinite, IsFinite) UNARY(ceil, Ceil) UNARY(floor, Floor)
UNARY(round, Round) UNARY(trunc, Trunc) UNARY(reciprocal, Reciprocal)
UNARY(sqrt, Sqrt) UNARY(rsqrt, Rsqrt) UNARY(exp, Exp) UNARY(exp2, Exp2)
UNARY(expm1, Expm1) UNARY(log, Log) UNARY(log1p, Log1p) UNARY(sin, Sin)
UNARY(cos, Cos) UNARY(tan, Tan) UNARY(tanh, Tanh) UNARY(erf, Erf)
UNARY(erfc, Erfc) UNARY(lgamma, Lgamma) UNARY(real, Real) UNARY(imag, Imag)
BINARY(maximum, Maximum) BINARY(minimum, Minimum) BINARY(copysign, Copysign)
BINARY(makeComplex, Complex)
#undef UNARY
#undef BINARY

/// A constant exponent such as 2 or 0.5 takes eager's short cuts.
Tensor pow(const Tensor &base, const Tensor &exponent);
// clang-format on
// NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
inline Tensor isnan(const Tensor &x) { return x != x; }
/// The identity on real tensors.
Tensor conj(const Tensor &x);
/// `factor * x`, for a factor such as `alpha` that has no say in promotion.
Tensor scaled(const Tensor &x, const Tensor &factor);

/// A bound on a size, for an algorithm that is unrolled over its logarithm.
int64_t limitOf(const Expr &size);
/// Keeps the dtype. Empty `dims` reduce nothing.
Tensor reduce(Combiner combiner, const Tensor &x, ArrayRef<int64_t> dims,
              bool keepdim = false);
inline Tensor sum(const Tensor &x, ArrayRef<int64_t> dims,
                  bool keepdim = false) {
  return reduce(Combiner::Sum, x, dims, keepdim);
}
inline Tensor amax(const Tensor &x, ArrayRef<int64_t> dims,
                   bool keepdim = false) {
  return reduce(Combiner::Max, x, dims, keepdim);
}
/// Puts back, with size 1, the `dims` that a reduction of `rank` dropped.
Tensor keepDims(const Tensor &reduced, ArrayRef<int64_t> dims, int64_t rank);
/// Variance and mean, of real or complex numbers, in the input's precision.
std::pair<Tensor, Tensor> varMean(const Tensor &x, ArrayRef<int64_t> dims,
                                  double correction, bool keepdim = false);
/// Promotes the pieces to one dtype.
Tensor cat(ArrayRef<Tensor> pieces, int64_t dim);

//===----------------------------------------------------------------------===//
// Effects
//===----------------------------------------------------------------------===//

/// Gives the index as an i64, after a run-time check that it lies in [0, size),
/// or with `wrapNegative` in [-size, size), in which case it is also wrapped.
Tensor checkedIndex(const Tensor &index, const Expr &size, bool wrapNegative);
/// Div, Fmod or Remainder, with eager's run-time error for an integer zero.
Tensor checkedDivision(Function function, const Tensor &a, const Tensor &b);
/// `target.copy_(source)`. Eager refuses a target that partly overlaps a read.
Tensor write(const Tensor &target, const Tensor &source,
             ArrayRef<Tensor> reads = {});
void requireWritable(const Tensor &target);
/// Gives `copy`, which in eager is a view of `base`. Writing to either would
/// show the difference, so from now on that is refused.
Tensor imitatedView(const Tensor &copy, const Tensor &base);

//===----------------------------------------------------------------------===//
// Layouts: each makes a copy with the strides that one of eager's rules gives
//===----------------------------------------------------------------------===//

enum class MemoryFormat : uint8_t {
  Preserve,
  Contiguous,
  ChannelsLast,
  ChannelsLast3d
};

Tensor contiguousCopy(const Tensor &x);
Tensor elementwiseLayout(const Tensor &x, ArrayRef<Tensor> operands);
/// As `clone` would lay out `model`. With `orSame`, as for `x.contiguous()`,
/// there is no copy if `x` has that format already.
Tensor layoutLike(const Tensor &x, const Tensor &model,
                  MemoryFormat format = MemoryFormat::Preserve,
                  bool orSame = false);
/// Channels-last if any of the models suggests it, else contiguous.
Tensor suggestedLayout(const Tensor &x, ArrayRef<Tensor> models);
/// For an operation whose values depend on them. Calls are held to them.
Exprs readStrides(const Tensor &x);

} // namespace thunderc::importer

/// These let messages hold dtypes, sizes and lists of them.
template <>
struct llvm::format_provider<thunderc::DType> {
  static void format(const thunderc::DType &dtype, raw_ostream &os, StringRef) {
    os << "torch." << info(dtype).torchName;
  }
};

template <typename List>
  requires std::convertible_to<List, llvm::ArrayRef<thunderc::Expr>> ||
           std::convertible_to<List, llvm::ArrayRef<int64_t>>
struct llvm::format_provider<List, std::void_t<decltype(List().data())>> {
  static void format(const List &list, raw_ostream &os, StringRef) {
    os << thunderc::str(thunderc::Exprs(list.begin(), list.end()));
  }
};

#endif // THUNDERC_IMPORT_VALUES_TENSOR_H
