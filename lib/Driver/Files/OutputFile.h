//===- OutputFile.h - A file that appears whole -----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_FILES_OUTPUTFILE_H
#define THUNDERC_DRIVER_FILES_OUTPUTFILE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace thunderc {

/// Until `commit` the file has no name, so however the process ends, it leaves
/// the folder as it was. Errors name the path.
class OutputFile {
public:
  OutputFile(llvm::StringRef path, bool executable)
      : path(path), mode(executable ? 0777 : 0666) {}
  OutputFile(const OutputFile &) = delete;
  ~OutputFile();

  /// Starts with `size` zeros, for which the disk has room.
  llvm::Error create(uint64_t size);
  llvm::Error write(uint64_t offset, llvm::StringRef bytes);
  /// Lends all of the file as memory.
  llvm::Error edit(llvm::function_ref<llvm::Error(char *)> fill);

  /// Puts those of the files that were created in place. None replaces its old
  /// version until all are on disk, and an interrupt waits for the last.
  static llvm::Error commit(llvm::ArrayRef<OutputFile *> files);

private:
  llvm::Error failure(std::error_code code) const;
  llvm::Error copyTo(int file);
  llvm::Error writeToStream();
  llvm::Error linkAsTemporary();

  std::string path, temporary;
  unsigned mode;
  uint64_t size = 0;
  int descriptor = -1;
  /// A device or a pipe is written to, never replaced.
  bool isStream = false;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_FILES_OUTPUTFILE_H
