//===- Import.h - From a trace to the prims dialect -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_IMPORT_H
#define THUNDERC_IMPORT_IMPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

#include <string>
#include <vector>

namespace thunderc {

struct ImportOptions {
  /// Each states a parameter's strides: `x=1,3`, `x=channels_last` or
  /// `x=contiguous`.
  std::vector<std::string> layouts;
  /// The values that a symbolic size may take, both ends included.
  struct Dimension {
    std::string name;
    int64_t least, most;
  };
  std::vector<Dimension> dimensions;
  /// Which of the file's programs to read, from 1; 0 if it must hold just one.
  unsigned program = 0;
  /// For an archive, the same by its name.
  std::string programName = {};
  /// The user's own operators: `ns::op`, with or without its schema.
  std::vector<std::string> customOperators = {};
  /// Otherwise a random operation is refused.
  bool allowsRandom = true;
};

/// False for an archive, and for the binary files that are refused by name.
bool mayBeText(llvm::StringRef bytes);

/// Reads the main buffer: Thunder's text, FX's text, JSON or an archive, as its
/// content shows. On failure it reports diagnostics to `context` and returns
/// null. A buffer in UTF-16 or with colour codes is first replaced by its plain
/// text. `record` receives the program less its names, comments and dead lines.
mlir::OwningOpRef<mlir::ModuleOp> importTrace(llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context,
                                              const ImportOptions &options = {},
                                              std::string *record = nullptr);

/// Imports the trace if it has this record, which is that of `library`. If not,
/// it reports the first difference.
mlir::OwningOpRef<mlir::ModuleOp> verifyTrace(llvm::SourceMgr &sources,
                                              mlir::MLIRContext &context,
                                              const ImportOptions &options,
                                              llvm::StringRef record,
                                              llvm::StringRef library);

/// Prints a JSON trace that imports to the same program, if the trace imports.
mlir::LogicalResult printJsonTrace(llvm::SourceMgr &sources,
                                   mlir::MLIRContext &context,
                                   llvm::raw_ostream &os,
                                   const ImportOptions &options = {});

/// Prints a Markdown table of the operations that a trace may call.
void printOperations(llvm::raw_ostream &os);

} // namespace thunderc

#endif // THUNDERC_IMPORT_IMPORT_H
