//===- Loader.h - Opening a compiled library --------------------*- C++ -*-===//

#ifndef THUNDERC_LOADER_LOADER_H
#define THUNDERC_LOADER_LOADER_H

#include "thunderc/thunderc.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>

namespace thunderc {

class LoadedLibrary {
public:
  /// Opens the file that is at `path` now. Throws std::system_error if that
  /// cannot be read, and std::runtime_error if it is no use.
  explicit LoadedLibrary(const std::string &path);

  const thunderc_library &api() const { return *library; }
  /// Null if the library does not have that version of the interface.
  const thunderc_library *api(uint32_t version) const;

private:
  std::unique_ptr<void, int (*)(void *)> handle;
  const thunderc_library *library;
};

} // namespace thunderc

#endif // THUNDERC_LOADER_LOADER_H
