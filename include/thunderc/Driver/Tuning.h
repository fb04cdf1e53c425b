//===- Tuning.h - The file that --tune writes -------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_TUNING_H
#define THUNDERC_DRIVER_TUNING_H

#include "llvm/Support/Error.h"

#include <map>
#include <string>

namespace thunderc {

struct Tuning {
  static llvm::Expected<Tuning> read(llvm::StringRef path);
  std::string print() const;

  /// The CPU that it was measured on.
  std::string cpu;
  /// By a kernel's fingerprint, where the default schedule is not the fastest.
  std::map<std::string, std::string> schedules;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_TUNING_H
