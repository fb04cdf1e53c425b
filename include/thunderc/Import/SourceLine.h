//===- SourceLine.h - The line that an op came from -------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_SOURCELINE_H
#define THUNDERC_IMPORT_SOURCELINE_H

#include "mlir/IR/Location.h"
#include "llvm/Support/SourceMgr.h"

namespace thunderc {

/// A line of a trace, or of the Python that an archive was exported from.
struct SourceLine {
  /// What the location says. Any but those from `encode` are taken to be in the
  /// main buffer, so no file is ever opened.
  static SourceLine of(mlir::Location location, const llvm::SourceMgr &sources);
  /// A location that carries all of this with it.
  mlir::Location encode(mlir::MLIRContext *context) const;

  llvm::StringRef file;
  /// Both count from 1. 0 if it is about the file as a whole.
  unsigned line = 0, column = 0;
  llvm::StringRef text = {};
  /// In an archive, the name of the node or the input, or empty.
  std::optional<llvm::StringRef> node = {};
};

} // namespace thunderc

#endif // THUNDERC_IMPORT_SOURCELINE_H
