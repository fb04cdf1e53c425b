//===- WeightsSection.h - Weights in a library ------------------*- C++ -*-===//
//
// The linker sees only a header. The payload is written straight to the output
// file, into a gap that is opened in the linked library.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_TARGET_WEIGHTSSECTION_H
#define THUNDERC_TARGET_WEIGHTSSECTION_H

#include "thunderc/Runtime/WeightsHeader.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace thunderc {

/// Adds a section with room for a WeightsHeader, which is linked to the end of
/// the library's memory. If it is to grow large, it starts on a huge page.
void addWeightsSection(llvm::Module &module, bool isLarge);

/// The contents of that section in a linked library.
llvm::Expected<llvm::StringRef> findWeightsSection(llvm::StringRef library);

/// A library with a gap, in which its weights section has its payload.
struct OpenedLibrary {
  /// Ends with the header, and the padding after it.
  std::string head;
  uint64_t tailOffset;
  std::string tail;
};
llvm::Expected<OpenedLibrary>
openWeightsSection(llvm::StringRef library,
                   const runtime::WeightsHeader &header, uint64_t payloadBytes);

} // namespace thunderc

#endif // THUNDERC_TARGET_WEIGHTSSECTION_H
