//===- WideLoops.h - Loops that strength reduction leaves alone -*- C++ -*-===//

#ifndef THUNDERC_TARGET_WIDELOOPS_H
#define THUNDERC_TARGET_WIDELOOPS_H

namespace llvm {
class Pass;
} // namespace llvm

namespace thunderc {

/// If `next` is LLVM's strength reduction, a pass to run before it, which hides
/// the loops that have many stores. Otherwise null.
llvm::Pass *hideWideLoopsFrom(const llvm::Pass &next);

} // namespace thunderc

#endif // THUNDERC_TARGET_WIDELOOPS_H
