//===- Overlaps.h - The caller's tensors that share memory ------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_CALLING_OVERLAPS_H
#define THUNDERC_RUNTIME_CALLING_OVERLAPS_H

#include "Calling/Frame.h"

namespace thunderc::runtime {

/// Stages the arguments that a write to another could change, and returns
/// whether there are any.
bool stageSharedArguments(Frame &frame);
/// A result of the caller's may overlap an argument, or another result.
void stageOverlappingResults(Frame &frame);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_CALLING_OVERLAPS_H
