//===- Payloads.h - A program's own tensors ---------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_ARCHIVE_PAYLOADS_H
#define THUNDERC_IMPORT_ARCHIVE_PAYLOADS_H

#include "Archive/Package.h"

#include <map>

namespace thunderc::importer::archive {

/// A view of a storage, which is a file in the archive.
struct Payload {
  std::string path;
  bool isPickle = false, isInStateDict = false;
  /// None if thunderc has no such tensors, and for a pickle.
  std::optional<DType> dtype;
  std::vector<int64_t> sizes, strides;
  int64_t offset = 0;

  /// Equal payloads are tied tensors.
  auto operator<=>(const Payload &) const = default;
};

/// By their keys in `state_dict`, or among the constants.
std::map<std::string, Payload> readPayloads(Package &package,
                                            StringRef program);

} // namespace thunderc::importer::archive

#endif // THUNDERC_IMPORT_ARCHIVE_PAYLOADS_H
