//===- Images.h - A convolution's input and its channels --------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_IMAGES_H
#define THUNDERC_DRIVER_QUANTIZE_IMAGES_H

#include "Quantize/Matrices.h"

namespace thunderc {

/// The tensor that a convolution's windows slide over, without its padding.
struct Image {
  /// Nothing unless the weight has a column for each of its channels and taps.
  static std::optional<Image> of(const Site &site, const Matrix &matrix);

  /// Has the convolution read each channel times its factor.
  void multiply(prims::Builder &b, Value factors) const;

  mlir::OpOperand *operand;
  /// What the operand reads: the tensor, or its padded form.
  prims::Source padded;
  Value tensor;
  /// The dimension of the channels.
  int64_t dim;
};

/// Whether all of a matrix's sites convolve images that are never negative.
bool suitsFixedScales(const Matrix &matrix);

/// For a calibrated matrix, a factor for each channel of its images. The images
/// are multiplied by them, which brings the samples to at most 1, and the
/// weight is divided. An unusually large channel is thus split evenly between
/// the two. Empty if the samples were all 0.
std::vector<float> chooseFactors(const Matrix &matrix, ArrayRef<float> values);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_IMAGES_H
