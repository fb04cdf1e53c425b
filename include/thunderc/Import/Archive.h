//===- Archive.h - What torch.export.save writes ----------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_H
#define THUNDERC_IMPORT_ARCHIVE_H

#include "thunderc/Prims/DType.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <string>
#include <vector>

namespace thunderc {
struct ImportOptions;

/// A tensor in a file. Its elements are in row-major order.
struct StoredTensor {
  std::string name;
  /// As the file spells it: `F32`.
  std::string dtypeName;
  /// Nothing for a dtype that no trace can have.
  std::optional<DType> dtype;
  std::vector<int64_t> shape;
  /// Tied tensors have the very same bytes.
  llvm::StringRef bytes;
  /// The part of its storage that it spanned in PyTorch, if the file keeps
  /// storages. Tensors that overlap here were views of one another.
  llvm::StringRef span = {};
  /// False for a constant, and for a buffer that is not persistent.
  bool isInStateDict = true;
  /// The file's path, for messages.
  std::string file = {};
  /// What keeps its bytes alive, unless the compiler's input does.
  std::vector<std::shared_ptr<llvm::MemoryBuffer>> owners = {};
};

/// Whether it starts as a ZIP file does. The importer reads it as a `.pt2`.
bool isArchive(llvm::StringRef bytes);

/// The values that ImportOptions::programName may have, in ascending order.
llvm::Expected<std::vector<std::string>> listPrograms(llvm::StringRef archive);

/// The parameters, buffers and constants of the chosen program, under their
/// keys. It leaves out those that were saved with no values.
llvm::Expected<std::vector<StoredTensor>>
readArchiveTensors(llvm::StringRef archive, const ImportOptions &options);

} // namespace thunderc

#endif // THUNDERC_IMPORT_ARCHIVE_H
