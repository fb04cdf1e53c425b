//===- Rewrite.h - A convolution as Winograd's four nests -------*- C++ -*-===//
//
// Two nests take the filter and the image's patches to the points. One
// multiplies their matrices at each point. The last takes the products back to
// pixels, and runs the convolution's epilogue.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_REWRITE_H
#define THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_REWRITE_H

#include "Analysis/Windows.h"
#include "Cpu/Transforms/Winograd/Transform.h"

#include "thunderc/Kernel/Product.h"

namespace thunderc::kernel::winograd {

class Rewrite {
public:
  /// Changes nothing yet.
  Rewrite(NestOp nest, const Product &product, ArrayRef<SlidingAxes> windows,
          Transform transform);

  /// Its time, as a share of the direct convolution's, whose multiplications
  /// take `directCycles`.
  double estimateShare(double directCycles) const;
  /// Replaces the nest.
  void apply();

  Transform transform;

private:
  /// A transformed image, or the products. A *plane* holds the values at one
  /// point, and the buffer is indexed [strip][plane][group][patch][channel]. A
  /// *strip* is a row of patches, or all of them if they are few. So a thread
  /// that takes neighbouring strips keeps to its own part of the buffer.
  struct Planes {
    /// In the first plane.
    Expr placeOf(const Expr &strip, const Expr &group, const Expr &patch,
                 const Expr &channel) const {
      return strip * stripStride + (group * patches + patch) * channels +
             channel;
    }

    Value buffer;
    Expr planeStride, stripStride, patches, channels;
  };
  Planes allocatePlanes(const Expr &width) const;
  /// The place in the first plane, for a nest from `overPatches`.
  Expr placeIn(const Planes &planes, const NestBuilder &builder,
               ArrayRef<int64_t> channelAxes) const;
  /// Starts a nest with the old one's axes, but over patches in place of
  /// pixels. The taps and the axes that are `leftOut` have an extent of 1.
  NestBuilder overPatches(ArrayRef<int64_t> leftOut) const;
  /// The row-major index over some of the axes.
  Expr flatten(const NestBuilder &builder, ArrayRef<int64_t> axes) const;

  Planes transformImage() const;
  Value transformFilter() const;
  Planes multiply(const Planes &image, Value filter) const;
  void transformBack(const Planes &products) const;

  mutable NestOp nest;
  const Product &product;
  ArrayRef<SlidingAxes> windows;
  /// The summed axes other than the taps.
  SmallVector<int64_t> channels;
  /// The nest's, with patches in place of pixels.
  Exprs extents;
  /// The axes that choose a strip, and those that choose a patch in it.
  ArrayRef<int64_t> stripAxes, patchAxes;
  /// How many there are. The inputs and outputs are the channels of one group.
  Expr groups, patches = 1, strips = 1, stripPatches = 1, inputs, outputs;
};

} // namespace thunderc::kernel::winograd

#endif // THUNDERC_KERNEL_CPU_TRANSFORMS_WINOGRAD_REWRITE_H
