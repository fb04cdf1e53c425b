//===- CpuFeatures.h - What a library asks of the CPU -----------*- C++ -*-===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_CPUFEATURES_H
#define THUNDERC_TARGET_DESCRIPTOR_CPUFEATURES_H

#include "thunderc/Runtime/Library.h"

#include "llvm/ADT/ArrayRef.h"

namespace thunderc {

/// The features that LLVM may use without being asked by an intrinsic, grouped
/// by leaf of CPUID. The others, such as `rdseed` and `sgx`, would only make a
/// library refuse machines that can run it.
llvm::ArrayRef<runtime::CpuFeature> checkedFeatures();

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_CPUFEATURES_H
