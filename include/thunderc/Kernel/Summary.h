//===- Summary.h - A kernel in a few words and numbers ----------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SUMMARY_H
#define THUNDERC_KERNEL_SUMMARY_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// The steps below `root` that are a KernelStep, in the program's order.
SmallVector<Operation *> kernelsOf(Operation *root);

// These three take a launch too.
StringRef kindOf(Operation *kernel);
/// What it computes, on what, as part of a symbol:
/// `amax_exp_sum_div_f32_8x128`. Nothing in it comes from the trace's names or
/// lines.
std::string describeWork(Operation *kernel);
/// The extents of its loops.
ArrayRef<Expr> sizesOfWork(Operation *kernel);
/// 0 if one of those is negative, and else 1. That is an error, but its check
/// may come later.
Expr hasSizes(Operation *kernel);
/// The name of an op in a nest's body, or nothing if it computes no element.
StringRef operationName(Operation *op);

/// What a kernel has to move if it touches each element once.
Expr bytesRead(Operation *kernel);
Expr bytesWritten(Operation *kernel);
/// Each function of floats counts 1, and a multiply-add 2.
Expr flopsOf(Operation *kernel);

/// Why two kernels of a finished program are not one. `first` comes first.
std::string whyNotFused(Operation *first, Operation *second);

/// If a kernel has this attribute, its code reports to the call's observer. It
/// holds the kernel's number, name, place in the source, and main source line.
constexpr llvm::StringLiteral profileAttribute = "thunderc.profile";

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SUMMARY_H
