//===- Refusal.h - Turning a trace away -------------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_REFUSAL_H
#define THUNDERC_IMPORT_REFUSAL_H

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SMLoc.h"

#include <string>

namespace thunderc::importer {

/// Thrown to refuse a trace; importTrace makes it a diagnostic. It must never
/// pass through a frame of MLIR's, which is built without exceptions.
struct Refusal {
  std::string message;
  /// If invalid, the interpreter fills in the call that it is running.
  llvm::SMLoc loc;
};

/// `format` is llvm::formatv's: "dimension {0} has size {1}".
template <typename... Ts>
[[noreturn]] void refuseAt(llvm::SMLoc loc, const char *format,
                           const Ts &...arguments) {
  throw Refusal{llvm::formatv(false, format, arguments...).str(), loc};
}

template <typename... Ts>
[[noreturn]] void refuse(const char *format, const Ts &...arguments) {
  refuseAt({}, format, arguments...);
}

template <typename... Ts>
void require(bool condition, const char *format, const Ts &...arguments) {
  if (!condition)
    refuse(format, arguments...);
}

/// How deep brackets, decompositions, classes and collections may nest.
constexpr unsigned maxNesting = 100;

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_REFUSAL_H
