//===- Error.h - Refusals and faults ----------------------------*- C++ -*-===//

#ifndef THUNDERC_STANDIN_ERROR_H
#define THUNDERC_STANDIN_ERROR_H

#include <sstream>
#include <string>

namespace standin {

/// The values of CUresult that the stand-in returns.
enum class Status {
#define STATUS(name, value, description) name = value,
#include "Statuses.def"
};

struct Error {
  Status status;
  std::string message;
  /// A fault is a bug in the caller, and fails the whole command. Any other
  /// error is something that a correct caller may meet and handle.
  bool isFault;
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fault(Status status,
                                                  const Parts &...parts) {
  throw Error{status, concat(parts...), true};
}

[[noreturn]] inline void refuse(Status status) {
  throw Error{status, "", false};
}

} // namespace standin

#endif // THUNDERC_STANDIN_ERROR_H
