//===- Gains.h - How far an image exceeds the calibrated range --*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_GAINS_H
#define THUNDERC_KERNEL_INTEGERS_GAINS_H

#include "Integers/Factor.h"

namespace thunderc::kernel {

/// A calibrated convolution's fixed scale is multiplied by a *gain* for each
/// image: its largest value if that is above 1, and NaN if it is not finite.
/// Only the first convolution of a chain measures that. The others take it
/// over, and so can round each element as soon as it is computed.
class Gains {
public:
  explicit Gains(const llvm::DenseSet<Value> &constants)
      : constants(constants) {}

  /// One for each position of the dot's first axis, which are its images. Null
  /// if the operand does not keep those apart.
  Value of(prims::DotOp dot, const Unfolded &operand);
  /// For a convolution's result.
  void record(Value result, Value gains) {
    known[{result, prims::sizesOf(gains).front() == 1 ? alone : 0}] = gains;
  }

private:
  /// In place of the dimension of the images, if there is just one.
  static constexpr int64_t alone = -1;

  /// The gains of the convolutions that the tensor is computed from. Null
  /// unless only sums, products and maxima lie between them and it.
  Value inherit(prims::Builder &b, Value tensor, int64_t dim);

  const llvm::DenseSet<Value> &constants;
  llvm::DenseMap<std::pair<Value, int64_t>, Value> known;
};

/// Keeps finite values, and turns the others into NaN.
Value nanIfInfinite(prims::Builder &b, Value x);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_GAINS_H
