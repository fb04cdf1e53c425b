//===- OutputFile.cpp - A file that appears whole -------------------------===//

#include "OutputFile.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/raw_ostream.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace thunderc;
using llvm::Error;
namespace fs = llvm::sys::fs;

OutputFile::~OutputFile() {
  if (temporary)
    consumeError(temporary->discard());
  else if (descriptor >= 0)
    close(descriptor);
}

Error OutputFile::failure(std::error_code code) const {
  if (!code)
    return Error::success();
  return llvm::createStringError("cannot write '" + path +
                                 "': " + code.message());
}

Error OutputFile::create(uint64_t bytes) {
  size = bytes;
  // A device or a pipe is written to, never replaced.
  fs::file_status status;
  if (path == "-" ||
      (!fs::status(path, status) && !fs::is_regular_file(status))) {
    if (fs::is_directory(status))
      return failure(std::make_error_code(std::errc::is_a_directory));
    descriptor = memfd_create("thunderc", MFD_CLOEXEC);
    if (descriptor < 0)
      return failure(llvm::errnoAsErrorCode());
  } else {
    // A new file, so that a process that has the old one loaded keeps it.
    if (Error error =
            fs::TempFile::create(path + ".%%%%%%.tmp",
                                 executable ? fs::all_all
                                            : fs::all_read | fs::all_write)
                .moveInto(temporary))
      return failure(errorToErrorCode(std::move(error)));
    descriptor = temporary->FD;
  }
  // A full disk would otherwise be a signal in the middle of `edit`.
  int result =
      size == 0 ? 0 : posix_fallocate(descriptor, 0, static_cast<off_t>(size));
  return failure({result, std::generic_category()});
}

Error OutputFile::write(uint64_t offset, llvm::StringRef bytes) {
  while (!bytes.empty()) {
    ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(),
                             static_cast<off_t>(offset));
    if (written < 0)
      return failure(llvm::errnoAsErrorCode());
    bytes = bytes.drop_front(written);
    offset += written;
  }
  return Error::success();
}

Error OutputFile::edit(llvm::function_ref<Error(char *)> fill) {
  void *memory =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED)
    return failure(llvm::errnoAsErrorCode());
  llvm::scope_exit unmap([&] { munmap(memory, size); });
  // Fewer faults now, and for a program that maps the same cached pages.
  madvise(memory, size, MADV_HUGEPAGE);
  return fill(static_cast<char *>(memory));
}

Error OutputFile::commit() {
  if (temporary) {
    Error error = temporary->keep(path);
    temporary.reset();
    descriptor = -1;
    return failure(errorToErrorCode(std::move(error)));
  }
  std::error_code code;
  llvm::raw_fd_ostream stream(path, code);
  if (code || size == 0)
    return failure(code);
  return edit([&](char *contents) {
    stream.write(contents, size).flush();
    code = stream.error();
    stream.clear_error();
    return failure(code);
  });
}
