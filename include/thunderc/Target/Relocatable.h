//===- Relocatable.h - Objects and archives to link -------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_RELOCATABLE_H
#define THUNDERC_TARGET_RELOCATABLE_H

#include "thunderc/Runtime/WeightsHeader.h"

#include "llvm/Support/Error.h"

namespace thunderc {

/// Makes each symbol that the object defines local, but for `entry`, which
/// becomes `exported`.
llvm::Expected<std::string> isolateObject(llvm::StringRef object,
                                          llvm::StringRef entry,
                                          llvm::StringRef exported);

/// Moves the weights' section to the end of the object, where it starts with
/// `header` and awaits the payload. `start` is the object's offset in its file.
void openWeightsInObject(std::string &object, uint64_t start,
                         const runtime::WeightsHeader &header);

/// What precedes an object of that size, which defines `symbol`, to make it an
/// archive. Its own size does not depend on the object's.
llvm::Expected<std::string> archiveHead(llvm::StringRef symbol,
                                        uint64_t objectBytes);

} // namespace thunderc

#endif // THUNDERC_TARGET_RELOCATABLE_H
