//===- Verify.h - What a library records for --verify -----------*- C++ -*-===//
//
// The record has the importer's lines for each entry, under a heading if the
// entry was given a name. The line of WeightsRecord.h comes last.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_DRIVER_READBACK_VERIFY_H
#define THUNDERC_DRIVER_READBACK_VERIFY_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace thunderc {

/// The heading for an entry. Empty if `name` is.
std::string recordHeading(llvm::StringRef name);

} // namespace thunderc

#endif // THUNDERC_DRIVER_READBACK_VERIFY_H
