//===- Zip.cpp - The files in a ZIP archive -------------------------------===//

#include "Archive/Zip.h"

#include "Refusal.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

#include <archive.h>
#include <archive_entry.h>
#include <clocale>

namespace thunderc::importer::archive {
using llvm::StringRef;
using Handle = ::archive *;

/// libarchive takes the checksum of a whole block at once, with a 32-bit size.
static constexpr size_t blockBytes = 1 << 30;

[[noreturn]] static void refuseDamaged(const llvm::Twine &reason) {
  refuse("this archive is cut short or damaged: {0}; copy or save it again",
         StringRef(reason.str()).trim());
}

static StringRef errorOf(Handle handle) {
  const char *message = archive_error_string(handle);
  return StringRef(message ? message : "it cannot be read").trim();
}

/// Reads the file whose header was just read.
static ZipFile readFile(Handle handle, StringRef zip, StringRef name,
                        size_t size) {
  bool isStored =
      StringRef(archive_format_name(handle)).contains("uncompressed");
  StringRef stored = zip.substr(archive_filter_bytes(handle, 0), size);
  llvm::SmallVector<char, 0> inflated;
  size_t total = 0;
  while (total <= size) {
    const void *block = nullptr;
    size_t length = 0;
    la_int64_t offset = 0;
    int status = archive_read_data_block(handle, &block, &length, &offset);
    if (status == ARCHIVE_EOF)
      break;
    if (status != ARCHIVE_OK)
      refuseDamaged("'" + name + "': " + errorOf(handle));
    total += length;
    if (!isStored)
      llvm::append_range(inflated,
                         StringRef(static_cast<const char *>(block), length));
  }
  if (total != size || (isStored && stored.size() != size))
    refuseDamaged("'" + name + "' does not have the size that is stated");
  if (isStored)
    return {stored, nullptr};
  auto copy = std::make_shared<llvm::SmallVectorMemoryBuffer>(
      std::move(inflated), /*RequiresNullTerminator=*/false);
  return {copy->getBuffer(), copy};
}

llvm::StringMap<ZipFile>
readZip(StringRef zip, llvm::function_ref<bool(StringRef, uint64_t)> isWanted) {
  // libarchive converts names to the thread's locale.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before = uselocale(utf8);
  Handle handle = archive_read_new();
  llvm::scope_exit finish([&] {
    archive_read_free(handle);
    uselocale(before);
  });
  archive_read_support_format_zip_seekable(handle);
  if (archive_read_open_memory2(handle, zip.data(), zip.size(), blockBytes))
    refuseDamaged("it does not end in a ZIP directory");

  llvm::StringMap<ZipFile> files;
  for (archive_entry *entry = nullptr;;) {
    int status = archive_read_next_header(handle, &entry);
    if (status == ARCHIVE_EOF)
      return files;
    if (status != ARCHIVE_OK)
      refuseDamaged(errorOf(handle));
    StringRef name = archive_entry_pathname(entry);
    uint64_t size = archive_entry_size(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || !isWanted(name, size))
      continue;
    if (!files.try_emplace(name, readFile(handle, zip, name, size)).second)
      refuseDamaged("it has two files named '" + name + "'");
  }
}

} // namespace thunderc::importer::archive
