//===- Tuning.h - Schedules that were chosen by timing ----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_TUNING_H
#define THUNDERC_KERNEL_TUNING_H

#include "llvm/ADT/StringRef.h"

namespace thunderc::kernel {

/// On a module: a dictionary from fingerprints to the text of a schedule.
/// schedule-kernels takes that for a nest if it is among the nest's candidates.
constexpr llvm::StringLiteral tuningAttrName = "kernel.tuning";
/// What it then leaves on each nest: the fingerprint, and the text of each
/// candidate, the default first.
constexpr llvm::StringLiteral candidatesAttrName = "kernel.candidates";

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_TUNING_H
