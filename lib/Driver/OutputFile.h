//===- OutputFile.h - A file that appears whole -----------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_OUTPUTFILE_H
#define THUNDERC_DRIVER_OUTPUTFILE_H

#include "llvm/Support/FileSystem.h"

namespace thunderc {

/// Nothing changes at the path until `commit`. Errors name the path.
class OutputFile {
public:
  OutputFile(llvm::StringRef path, bool executable)
      : path(path), executable(executable) {}
  OutputFile(const OutputFile &) = delete;
  ~OutputFile();

  /// Starts with `size` zeros, for which the disk has room.
  llvm::Error create(uint64_t size);
  llvm::Error write(uint64_t offset, llvm::StringRef bytes);
  /// Lends all of the file as memory.
  llvm::Error edit(llvm::function_ref<llvm::Error(char *)> fill);
  llvm::Error commit();

private:
  llvm::Error failure(std::error_code code) const;

  std::string path;
  bool executable;
  uint64_t size = 0;
  /// Without one, the contents wait in memory.
  std::optional<llvm::sys::fs::TempFile> temporary;
  int descriptor = -1;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_OUTPUTFILE_H
