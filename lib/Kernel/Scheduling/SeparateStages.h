//===- SeparateStages.h - Dependent reductions, one at a time ---*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULING_SEPARATESTAGES_H
#define THUNDERC_KERNEL_SCHEDULING_SEPARATESTAGES_H

#include "thunderc/Kernel/Analysis.h"

namespace thunderc::kernel {

/// Replaces a nest of several stages, which does not read what it writes, by a
/// nest for each. Only the reductions' results are stored between them, and the
/// rest is computed again. Returns the nests that may still have to be cut.
SmallVector<NestOp> separateStages(NestOp nest, bool isRow);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULING_SEPARATESTAGES_H
