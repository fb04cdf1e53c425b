//===- Output.cpp - Writing a file whole or not at all --------------------===//

#include "thunderc/Driver/Driver.h"

#include "llvm/Support/FileSystem.h"

using namespace thunderc;
namespace fs = llvm::sys::fs;

static llvm::Error flush(llvm::raw_fd_ostream &stream, llvm::StringRef bytes) {
  (stream << bytes).flush();
  std::error_code code = stream.error();
  stream.clear_error();
  return llvm::errorCodeToError(code);
}

llvm::Error thunderc::writeOutput(llvm::StringRef path, llvm::StringRef bytes,
                                  bool executable) {
  // A device or a pipe is written to, never replaced.
  fs::file_status status;
  if (path == "-" ||
      (!fs::status(path, status) && !fs::is_regular_file(status))) {
    std::error_code code;
    llvm::raw_fd_ostream stream(path, code);
    return code ? llvm::errorCodeToError(code) : flush(stream, bytes);
  }

  // A new file, so that a process that has the old one loaded keeps it.
  llvm::Expected<fs::TempFile> file = fs::TempFile::create(
      path + ".%%%%%%.tmp",
      executable ? fs::all_all : fs::all_read | fs::all_write);
  if (!file)
    return file.takeError();
  llvm::raw_fd_ostream stream(file->FD, /*shouldClose=*/false);
  if (llvm::Error error = flush(stream, bytes))
    return llvm::joinErrors(std::move(error), file->discard());
  return file->keep(path);
}
