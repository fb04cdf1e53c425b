//===- Entries.h - One module from the inputs -------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_ENTRIES_ENTRIES_H
#define THUNDERC_DRIVER_ENTRIES_ENTRIES_H

#include "thunderc/Driver/Driver.h"

namespace thunderc {

/// Imports the main buffer of `sources`, which is the entry of that number.
using ImportEntry = llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>(
    size_t number, llvm::SourceMgr &sources, const ImportOptions &options)>;

/// Makes each input an entry of one module. An archive gives an entry for each
/// of its programs, unless the options choose one. `files` receives the files
/// of weights for each entry.
mlir::OwningOpRef<mlir::ModuleOp>
importEntries(llvm::SourceMgr &sources, mlir::MLIRContext &context,
              const Options &options,
              std::vector<std::vector<WeightFile>> &files, ImportEntry import);

/// The names of those entries. That of a lone program without --entry is empty.
std::vector<std::string> entryNamesOf(const llvm::SourceMgr &sources,
                                      const Options &options);

/// Whether the buffers that a model writes to are the library's own. If not,
/// they stay arguments, as the caller of a plain trace expects.
bool ownsState(const llvm::SourceMgr &sources, const Options &options);

} // namespace thunderc

#endif // THUNDERC_DRIVER_ENTRIES_ENTRIES_H
