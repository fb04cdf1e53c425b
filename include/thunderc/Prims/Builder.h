//===- Builder.h - Making prims with inferred types -------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_BUILDER_H
#define THUNDERC_PRIMS_BUILDER_H

#include "thunderc/Prims/Types.h"

#include "mlir/IR/Builders.h"

namespace thunderc::prims {

/// Each method makes the op of its name; dialects/Prims says what that means.
/// Dimensions are never negative, and nothing is promoted or broadcast.
class Builder : public mlir::ImplicitLocOpBuilder {
public:
  using Sizes = ArrayRef<Expr>;
  using Dims = ArrayRef<int64_t>;

  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`, at its location.
  explicit Builder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  virtual ~Builder() = default;

  /// Called when an op would be invalid, with the reason in PyTorch's terms.
  /// In a pass that is a bug, so by default it aborts.
  [[noreturn]] virtual void refuse(const std::string &message);

  /// The value is cast to the dtype, which may be complex.
  Value full(Sizes sizes, DType dtype, double value);
  Value full(Sizes sizes, DType dtype, int64_t value);
  Value fullLike(Value model, double value) {
    return full(sizesOf(model), dtypeOf(model), value);
  }
  Value constant(Sizes sizes, DType dtype, ArrayRef<double> values);
  Value constant(Sizes sizes, DType dtype, ArrayRef<int64_t> values);
  /// `value` is an expression over `axesOf(sizes)`.
  Value iota(Sizes sizes, const Expr &value);
  Value emptyStrided(Sizes sizes, DType dtype, Sizes strides);

  Value elementwise(Function function, ValueRange inputs);
  /// Returns the input itself if it has the dtype already.
  Value convert(Value input, DType dtype);
  Value bitcast(Value input, DType dtype);
  Value clone(Value input);
  Value layout(Value input, LayoutRule rule, ValueRange models = {},
               std::optional<Sizes> parameters = {}, bool orSame = false);

  Value broadcastInDim(Value input, Sizes sizes, Dims dims);
  /// Broadcasts with the last dimensions aligned, as NumPy does.
  Value broadcast(Value input, Sizes sizes);
  /// Undoes the loss of `dims` in a reduction of a tensor of `sizes`.
  Value broadcastOver(Value input, Sizes sizes, Dims dims);
  Value reshape(Value input, Sizes sizes,
                ReshapeKind kind = ReshapeKind::Either);
  Value transpose(Value input, Dims permutation);
  Value squeeze(Value input, Dims dims);
  Value slice(Value input, Sizes starts, Sizes ends, Sizes steps);
  /// `indices` are expressions over `axesOf(sizes)`.
  Value reindex(Value input, Sizes sizes, Sizes indices);
  Value asStrided(Value input, Sizes sizes, Sizes strides,
                  std::optional<Expr> offset);

  Value flip(Value input, Dims dims);
  Value cat(ValueRange inputs, int64_t dim);
  Value pad(Value input, Value value, Sizes low, Sizes high, Sizes interior);
  Value gather(Value input, Sizes sizes, ValueRange indices);
  Value scatter(Value base, Value updates, ValueRange indices,
                std::optional<Combiner> combiner = {});
  /// For updates that never meet, or only where any of them may stay.
  Value scatterDistinct(Value base, Value updates, ValueRange indices);

  Value reduce(Combiner combiner, Value input, Dims dims);
  Value dot(Value lhs, Value rhs, Dims dims,
            std::optional<DotKind> kind = std::nullopt);
  std::pair<Value, Value> varMean(Value input, Dims dims, double correction);
  Value scan(Combiner combiner, Value input, int64_t dim);
  /// The first `count` positions of the stable order along `dim`, for any
  /// ordered dtype. NaN is the largest value, and the zeros are equal.
  Value argsort(Value input, int64_t dim, bool descending, const Expr &count);

  void copy(Value source, Value target, ValueRange reads = {},
            bool fills = false);
  /// Fails unless every element of `holds` is true. `{}` in the message stands
  /// for the largest of the integer `culprits` at which it is not.
  void check(Value holds, FailureKind kind, StringRef message,
             Value culprits = {});

private:
  TensorType makeType(Sizes sizes, DType dtype);
  template <typename Op, typename... Args>
  Op infer(TensorType partial, Args &&...args);
  Value full(Sizes sizes, DType dtype, mlir::Attribute real);
};

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_BUILDER_H
