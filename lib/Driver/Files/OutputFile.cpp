//===- OutputFile.cpp - A file that appears whole -------------------------===//

#include "Files/OutputFile.h"

#include "thunderc/Target/Link.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <atomic>
#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace thunderc;
using llvm::Error;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace {
/// Holds back the signals that ask a process to end. Blocking them would only
/// send them to another thread.
class DeferredInterrupts {
public:
  DeferredInterrupts() {
    for (auto [number, handler] : llvm::zip_equal(numbers, handlers))
      handler =
          std::signal(number, [](int caught) { pending |= 1U << caught; });
  }
  DeferredInterrupts(const DeferredInterrupts &) = delete;
  ~DeferredInterrupts() {
    for (auto [number, handler] : llvm::zip_equal(numbers, handlers)) {
      std::signal(number, handler);
      if (pending.fetch_and(~(1U << number)) & 1U << number)
        std::raise(number);
    }
  }

private:
  static constexpr int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  static inline std::atomic<unsigned> pending;
  void (*handlers[std::size(numbers)])(int) = {};
};
} // namespace

/// Such a name is a link to whatever the descriptor has open, even a file.
static bool namesDescriptor(StringRef path) {
  return path == "-" || path.starts_with("/dev/std") ||
         path.starts_with("/dev/fd/") || path.starts_with("/proc/self/fd/");
}

static std::string folderOf(StringRef path) {
  return llvm::sys::path::has_parent_path(path)
             ? llvm::sys::path::parent_path(path).str()
             : ".";
}

OutputFile::~OutputFile() {
  if (descriptor >= 0)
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
  fs::file_status status;
  std::error_code absence = fs::status(path, status);
  isStream = namesDescriptor(path) || fs::is_other(status);
  if (!isStream && fs::is_directory(status))
    return failure(std::make_error_code(std::errc::is_a_directory));
  if (!isStream && absence == std::errc::filename_too_long)
    return failure(absence);

  // A new file, so that a process that has the old one loaded keeps it.
  if (!isStream)
    descriptor =
        open(folderOf(path).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  // On NFS, for one, the contents have to wait in memory.
  if (isStream || (descriptor < 0 && errno == EOPNOTSUPP))
    descriptor = memfd_create("thunderc", MFD_CLOEXEC);
  if (descriptor < 0)
    return failure(llvm::errnoAsErrorCode());
  // A full disk would otherwise be a signal in the middle of `edit`.
  int result =
      size == 0 ? 0 : posix_fallocate(descriptor, 0, static_cast<off_t>(size));
  return failure({result, std::generic_category()});
}

Error OutputFile::write(uint64_t offset, StringRef bytes) {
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
  std::error_code code;
  fs::mapped_file_region memory(descriptor, fs::mapped_file_region::readwrite,
                                size, /*offset=*/0, code);
  if (code)
    return failure(code);
  // Fewer faults now, and for a program that maps the same cached pages.
  madvise(memory.data(), size, MADV_HUGEPAGE);
  return fill(memory.data());
}

/// Closes `file`, which is the result of a call that has just opened it.
Error OutputFile::copyTo(int file) {
  if (file < 0)
    return failure(llvm::errnoAsErrorCode());
  llvm::raw_fd_ostream stream(file, /*shouldClose=*/true);
  if (size != 0)
    if (Error error = edit([&](char *contents) {
          stream.write(contents, size);
          return Error::success();
        }))
      return error;
  stream.close();
  std::error_code code = stream.error();
  stream.clear_error();
  return failure(code);
}

Error OutputFile::writeToStream() {
  return copyTo(path == "-"
                    ? dup(STDOUT_FILENO)
                    : open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
}

/// Only a file that has a name can replace another.
Error OutputFile::linkAsTemporary() {
  llvm::SmallString<32> unique;
  fs::createUniquePath("/.thunderc-%%%%%%%%%%%%.tmp", unique,
                       /*MakeAbsolute=*/false);
  temporary = folderOf(path) + unique.c_str();
  if (linkat(AT_FDCWD, pathOf(descriptor).c_str(), AT_FDCWD, temporary.c_str(),
             AT_SYMLINK_FOLLOW) == 0)
    return Error::success();
  return copyTo(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

Error OutputFile::commit(llvm::ArrayRef<OutputFile *> files) {
  llvm::SmallVector<OutputFile *> replacing;
  for (OutputFile *file : files)
    if (file->descriptor >= 0 && !file->isStream)
      replacing.push_back(file);
    else if (file->descriptor >= 0)
      if (Error error = file->writeToStream())
        return error;

  DeferredInterrupts deferred;
  llvm::scope_exit tidy([&] {
    for (OutputFile *file : replacing)
      if (!file->temporary.empty())
        unlink(file->temporary.c_str());
  });
  for (OutputFile *file : replacing)
    if (Error error = file->linkAsTemporary())
      return error;
  for (OutputFile *file : replacing) {
    if (std::error_code code = fs::rename(file->temporary, file->path))
      return file->failure(code);
    file->temporary.clear();
  }
  return Error::success();
}
