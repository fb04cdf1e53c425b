//===- Alignment.h - Common axes for two nests ------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_FUSION_ALIGNMENT_H
#define THUNDERC_KERNEL_FUSION_ALIGNMENT_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// Axes over which both nests can run, touching shared elements together.
///
/// A nest over [64, 40960] and one over [2, 32, 10, 4096] that walk one buffer
/// in step meet in [2, 32, 10, 4096]; the first's axes are then `32*i0 + i1`
/// and `4096*i2 + i3`.
struct Alignment {
  Exprs extents;
  /// For each nest, where its own axes are.
  std::array<Exprs, 2> positions;
  /// For each nest, the common axes that only it has. One of the two is empty.
  std::array<AxisSet, 2> extra = {};
};

std::optional<Alignment> align(const Analysis &first, const Analysis &second);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_FUSION_ALIGNMENT_H
