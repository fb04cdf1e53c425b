//===- Link.h - From object code to a shared library ------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_LINK_H
#define THUNDERC_TARGET_LINK_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace thunderc {

struct LinkOptions {
  /// If not, the result is one object, in which only one symbol is global.
  bool isShared = true;
  /// For that symbol. A shared library also keeps the one that loaders use.
  std::string name;
  /// What the objects are for, and whether one has a section of weights.
  bool isCuda = false, isAArch64 = false, hasWeights = false;
};

/// NAME_get_library, or with no name, thunderc_get_library.
std::string entryName(llvm::StringRef name = "");

/// Links ELF objects with the runtime, and returns the library's bytes. One of
/// the objects holds what addDescriptor added. They may call the runtime,
/// memcpy and its kin, and anything in libm and libmvec.
///
/// It runs in this process, writes no file, and resets LLVM's cl::opt values.
llvm::Expected<std::string> linkLibrary(llvm::ArrayRef<llvm::StringRef> objects,
                                        const LinkOptions &options = {});

/// lld and dlopen read only files. This opens one that lives in memory.
llvm::ErrorOr<int> createMemoryFile(llvm::StringRef contents);
std::string pathOf(int file);

} // namespace thunderc

#endif // THUNDERC_TARGET_LINK_H
