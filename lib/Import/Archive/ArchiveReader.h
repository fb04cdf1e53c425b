//===- ArchiveReader.h - Reading a .pt2 archive -----------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_ARCHIVEREADER_H
#define THUNDERC_IMPORT_ARCHIVE_ARCHIVEREADER_H

#include "Syntax/Reader.h"
#include "thunderc/Import/Import.h"

namespace thunderc::importer {

std::unique_ptr<syntax::Reader> makeArchiveReader(llvm::MemoryBufferRef file,
                                                  mlir::MLIRContext &context,
                                                  const ImportOptions &options);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_ARCHIVE_ARCHIVEREADER_H
