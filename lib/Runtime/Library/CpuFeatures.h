//===- CpuFeatures.h - Whether this CPU can run a library -------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_LIBRARY_CPUFEATURES_H
#define THUNDERC_RUNTIME_LIBRARY_CPUFEATURES_H

#include "thunderc/Runtime/Library.h"
#include "thunderc/Runtime/Text.h"

namespace thunderc::runtime {

/// The features that the library's code uses and this CPU lacks.
Text missingFeatures(const Library &library);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_LIBRARY_CPUFEATURES_H
