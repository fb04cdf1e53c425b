//===- Windows.h - Axes that slide over one another -------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_ANALYSIS_WINDOWS_H
#define THUNDERC_KERNEL_ANALYSIS_WINDOWS_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// A value depends on two axes only through the input *coordinate*
/// `stride * place + dilation * tap`, and places share coordinates.
struct SlidingAxes {
  /// The coordinate, and how many there are, in a nest of these extents.
  Expr coordinate(ArrayRef<Expr> extents) const;
  Expr span(ArrayRef<Expr> extents) const;
  /// Sets both axes to positions that have this coordinate. They may be out of
  /// range.
  void moveTo(const Expr &coordinate,
              llvm::MutableArrayRef<Expr> positions) const;

  int64_t place, tap, stride, dilation;
};

/// The windows of a value whose taps are reduced axes, by ascending place.
SmallVector<SlidingAxes> findWindows(const Analysis &nest, Value value);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_ANALYSIS_WINDOWS_H
