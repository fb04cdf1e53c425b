//===- Zip.h - The files in a ZIP archive -----------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_ZIP_H
#define THUNDERC_IMPORT_ARCHIVE_ZIP_H

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MemoryBuffer.h"

namespace thunderc::importer::archive {

struct ZipFile {
  llvm::StringRef bytes;
  /// Null unless the file was compressed; otherwise `bytes` are the archive's.
  std::shared_ptr<llvm::MemoryBuffer> copy;
};

/// Calls `isWanted` with each file's name and size, and reads those that are.
/// It refuses a wrong checksum.
llvm::StringMap<ZipFile>
readZip(llvm::StringRef zip,
        llvm::function_ref<bool(llvm::StringRef, uint64_t)> isWanted);

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_ZIP_H
