//===- Entries.h - One module from the inputs -------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_ENTRIES_ENTRIES_H
#define THUNDERC_DRIVER_ENTRIES_ENTRIES_H

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Imports each input as an entry of one module. An archive gives an entry for
/// each of its programs, unless the options choose one. `files` receives the
/// files of weights for each entry, and `record` that of a lone entry.
mlir::OwningOpRef<mlir::ModuleOp>
importEntries(llvm::SourceMgr &sources, mlir::MLIRContext &context,
              const Options &options,
              std::vector<std::vector<WeightFile>> &files, std::string *record);

/// Whether the buffers that a model writes to are the library's own. If not,
/// they stay arguments, as the caller of a plain trace expects.
bool ownsState(const llvm::SourceMgr &sources, const Options &options);

} // namespace thunderc

#endif // THUNDERC_DRIVER_ENTRIES_ENTRIES_H
