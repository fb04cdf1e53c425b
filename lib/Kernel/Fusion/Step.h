//===- Step.h - Which steps have to keep their order ------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_FUSION_STEP_H
#define THUNDERC_KERNEL_FUSION_STEP_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

struct Step {
  explicit Step(Operation *op);
  bool mustFollow(const Step &earlier) const;

  Operation *op;
  Effects effects;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_FUSION_STEP_H
