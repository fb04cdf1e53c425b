//===- Origins.h - Where in the model a node came from ----------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_ORIGINS_H
#define THUNDERC_IMPORT_ARCHIVE_ORIGINS_H

#include "mlir/IR/Location.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/SMLoc.h"

namespace thunderc::importer::archive {

/// An archive has no text to point into, so a place is the address of a record.
class Origins {
public:
  Origins(mlir::MLIRContext &context, llvm::StringRef archive);

  /// `stackTrace` is as Python prints one, or empty.
  llvm::SMLoc add(llvm::StringRef node, llvm::StringRef stackTrace);
  /// Any other place stands for the archive as a whole.
  mlir::Location locate(llvm::SMLoc loc) const;
  llvm::SMLoc whole() const { return wholeLoc; }

private:
  mlir::MLIRContext &context;
  llvm::StringRef archive;
  llvm::DenseMap<const char *, mlir::LocationAttr> locations;
  llvm::SMLoc wholeLoc;
};

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_ORIGINS_H
