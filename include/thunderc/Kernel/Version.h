//===- Version.h - One of several nests for the same work -------*- C++ -*-===//
//
// No one schedule suits a sum of any length. So where a length is symbolic, a
// nest may have a copy for each range of lengths, of which a call runs one.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_KERNEL_VERSION_H
#define THUNDERC_KERNEL_VERSION_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

struct Version {
  /// From the attributes `kernel.runs` and `kernel.typical`, if it has them.
  /// The nests of a launch all run in the same calls.
  static Version of(Operation *step);
  void attachTo(NestOp nest) const;

  /// 1 in the calls that run the nest, and 0 in the others.
  Expr runs = 1;
  /// How many positions of the reduced or ordered axes to plan for, in place of
  /// their hints.
  std::optional<int64_t> typical;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_VERSION_H
