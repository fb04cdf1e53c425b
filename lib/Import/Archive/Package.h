//===- Package.h - The folders of a .pt2 archive ----------------*- C++ -*-===//
//
//   NAME/archive_format, archive_version, byteorder
//   NAME/models/PROGRAM.json
//   NAME/data/weights/PROGRAM_weights_config.json, weight_0, ...
//   NAME/data/constants/PROGRAM_constants_config.json, tensor_0, ...
//
// The rest, which has pickles, is never read.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_IMPORT_ARCHIVE_PACKAGE_H
#define THUNDERC_IMPORT_ARCHIVE_PACKAGE_H

#include "Archive/Zip.h"
#include "Syntax/JsonDocument.h"
#include "thunderc/Import/Import.h"

#include "llvm/ADT/StringSet.h"

namespace thunderc::importer::archive {
using syntax::Node;

class Package {
public:
  /// Refuses other kinds of ZIP file, and other versions, by name.
  explicit Package(StringRef bytes);

  /// In ascending order.
  ArrayRef<std::string> programs() const { return programNames; }
  /// Refuses to choose among several unless the options do.
  std::string choose(const ImportOptions &options) const;

  /// Paths start below the top folder. The places point into the file's text.
  Node readJson(const llvm::Twine &path);
  llvm::StringMap<ZipFile> readFiles(const llvm::StringSet<> &paths,
                                     uint64_t maxBytes = UINT64_MAX) const;
  bool isEmpty(StringRef path) const {
    return sizes.contains(path) && sizes.at(path) == 0;
  }

  /// Runs `read`. A refusal at a place in JSON means that the archive is not as
  /// PyTorch writes it, and is reworded to say so.
  template <typename F>
  auto reportingDamage(F read) const {
    try {
      return read();
    } catch (const Refusal &refusal) {
      refuseIfInJson(refusal);
      throw;
    }
  }

private:
  void checkFormat() const;
  void refuseIfInJson(const Refusal &refusal) const;

  StringRef bytes;
  /// With its slash.
  std::string top;
  /// Of each file.
  llvm::StringMap<uint64_t> sizes;
  std::vector<std::string> programNames;
  llvm::StringMap<ZipFile> documents;
};

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_PACKAGE_H
