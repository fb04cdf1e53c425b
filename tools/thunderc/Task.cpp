//===- Task.cpp - One input and its output --------------------------------===//

#include "Task.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

using namespace thunderc;
using namespace thunderc::tool;
namespace fs = llvm::sys::fs;

/// A stream may never end, so this stops soon after the most that is taken.
static llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
readStream(const std::string &input) {
  bool isStdin = input == "-";
  fs::file_t stream = fs::getStdinHandle();
  if (!isStdin)
    if (std::error_code error = fs::openFileForRead(input, stream))
      return error;
  llvm::scope_exit close([&] {
    if (!isStdin)
      std::ignore = fs::closeFile(stream);
  });
  std::string text;
  for (char chunk[1 << 16]; std::ssize(text) <= limits::fileBytes;) {
    llvm::Expected<size_t> count = fs::readNativeFile(stream, chunk);
    if (!count)
      return llvm::errorToErrorCode(count.takeError());
    if (*count == 0)
      break;
    text.append(chunk, *count);
  }
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              isStdin ? "<stdin>" : input);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> Task::read() const {
  if (piped)
    return llvm::MemoryBuffer::getMemBuffer(*piped);
  auto file = input != "-" && fs::is_regular_file(input)
                  ? llvm::MemoryBuffer::getFile(input)
                  : readStream(input);
  if (!file)
    return llvm::createStringError("cannot read '" + input +
                                   "': " + file.getError().message());
  return std::move(*file);
}
