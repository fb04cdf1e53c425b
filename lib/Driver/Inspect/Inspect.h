//===- Inspect.h - Showing the kernels of a program -------------*- C++ -*-===//
//
// These take a module at the level of kernels, and the source that it came
// from.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_DRIVER_INSPECT_INSPECT_H
#define THUNDERC_DRIVER_INSPECT_INSPECT_H

#include "thunderc/Prims/Sizes.h"

#include "llvm/Support/SourceMgr.h"

namespace thunderc {

/// For --explain. `isFused` says whether fusion has been tried.
std::string explain(mlir::ModuleOp module, const llvm::SourceMgr &sources,
                    bool isFused);
/// For --emit=dot.
std::string drawGraph(mlir::ModuleOp module, const llvm::SourceMgr &sources);
/// Gives each kernel the attribute with which it reports to an observer.
void markForProfile(mlir::ModuleOp module, const llvm::SourceMgr &sources);

} // namespace thunderc

#endif // THUNDERC_DRIVER_INSPECT_INSPECT_H
