//===- TensorCores.h - The tile of a product on a GPU -----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULES_TENSORCORES_H
#define THUNDERC_KERNEL_SCHEDULES_TENSORCORES_H

#include "Cpu/Schedules/Planners.h"

#include "thunderc/Kernel/TensorProduct.h"

namespace thunderc::kernel {

/// Its factors are ready.
Plan planTensorCores(const TensorProduct &product);
/// For products that share a launch, and so a tile. A symbolic number of rows
/// or columns is taken to be `typical`, if that is given.
SmallVector<Plan, 1> planTogether(ArrayRef<TensorProduct> products,
                                  std::optional<int64_t> typical);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULES_TENSORCORES_H
