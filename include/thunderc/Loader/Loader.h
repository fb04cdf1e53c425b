//===- Loader.h - Opening a compiled library --------------------*- C++ -*-===//

#ifndef THUNDERC_LOADER_LOADER_H
#define THUNDERC_LOADER_LOADER_H

#include "thunderc/thunderc.h"

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>

namespace thunderc {

class LoadedLibrary {
public:
  /// Opens the file that is at `path` now. Throws std::system_error if that
  /// cannot be read, and std::runtime_error if it is no use.
  explicit LoadedLibrary(const std::string &path);

  /// Opens the external weights at `path`, or if that is empty, any that the
  /// library has beside it. Throws std::runtime_error if they will not do.
  /// With `verifies`, that includes their checksum, or that of embedded ones.
  void openWeights(const std::string &path, bool verifies = true);
  /// For a call's context.
  thunderc_weights *weights() const { return opened.get(); }

  const thunderc_library &api() const { return *library; }
  /// Release 0.2 wrote one entry, with no name, and no state.
  std::span<const thunderc_signature *const> entries() const;
  static const char *nameOf(const thunderc_signature &entry);
  std::span<const thunderc_value> state() const;
  /// Null if the library does not have that version of the interface.
  const thunderc_library *api(uint32_t version) const;

private:
  std::unique_ptr<void, int (*)(void *)> handle;
  const thunderc_library *library;
  std::unique_ptr<thunderc_weights, void (*)(thunderc_weights *)> opened{
      nullptr, nullptr};
};

} // namespace thunderc

#endif // THUNDERC_LOADER_LOADER_H
