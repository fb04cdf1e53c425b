//===- Gains.h - How far an image exceeds the calibrated range --*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_GAINS_H
#define THUNDERC_KERNEL_INTEGERS_GAINS_H

#include "Integers/Unfolded.h"

namespace thunderc::kernel {

/// Calibration scales a convolution's input so that the samples stay within 1.
/// An image's *gain* widens that range: it is the image's largest value, but at
/// least 1, and NaN if that is not finite. Only the first convolution of a
/// chain measures it. The others inherit it, and so can round each element as
/// soon as it is computed.
class Gains {
public:
  explicit Gains(const llvm::DenseSet<Value> &constants)
      : constants(constants) {}

  /// One for each position of the dot's first axis, which are its images. Null
  /// if the operand does not keep those apart.
  Value of(prims::DotOp dot, const Unfolded &operand);
  /// Notes the gains of a convolution's result, for later ones to inherit.
  void record(Value result, Value gains) {
    known[{result, prims::sizesOf(gains).front() == 1 ? oneImage : 0}] = gains;
  }

private:
  /// Stands for the dimension of the images where there is just one image.
  static constexpr int64_t oneImage = -1;

  /// The gains of the convolutions that the tensor is computed from. Null
  /// unless only sums, products and maxima lie between them and it.
  Value inherit(prims::Builder &b, Value tensor, int64_t dim);

  const llvm::DenseSet<Value> &constants;
  /// By a tensor and the dimension of its images.
  llvm::DenseMap<std::pair<Value, int64_t>, Value> known;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_GAINS_H
