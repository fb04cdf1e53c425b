//===- Image.h - C structs as an LLVM constant ------------------*- C++ -*-===//
//
// The runtime's structs are filled in as themselves and copied byte for byte,
// so that their layout is stated only in their headers. That takes a target
// with the host's byte order and pointer size.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_TARGET_DESCRIPTOR_IMAGE_H
#define THUNDERC_TARGET_DESCRIPTOR_IMAGE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringMap.h"

#include <map>
#include <string>
#include <variant>

namespace llvm {
class Constant;
class GlobalVariable;
class Module;
} // namespace llvm

namespace thunderc {

/// Constant memory with pointers in it. Structs stay where they are put, so
/// they point at each other with plain pointers; each such pointer has to be
/// stored through `point`.
class DescriptorImage {
public:
  /// Zeroed, padding included. The first allocation starts the constant.
  template <typename T>
  llvm::MutableArrayRef<T> allocate(size_t count) {
    static_assert(alignof(T) <= alignof(uint64_t));
    return {reinterpret_cast<T *>(allocateBytes(count * sizeof(T))), count};
  }

  /// The same, and makes `field`, which lies in the image, point there.
  template <typename T>
  llvm::MutableArrayRef<T> allocate(const T *&field, size_t count = 1) {
    llvm::MutableArrayRef<T> items = allocate<T>(count);
    point(field, items.data());
    return items;
  }

  /// Equal contents are stored once.
  const char *intern(llvm::StringRef text);
  const int64_t *intern(llvm::ArrayRef<int64_t> numbers);

  /// `field` and `target` both lie in the image.
  template <typename T>
  void point(const T *&field, const std::type_identity_t<T> *target) {
    field = target;
    pointers[offsetOf(&field)] = offsetOf(target);
  }
  /// Makes `field`, which lies in the image, point at `symbol`.
  void bind(const void *field, llvm::Constant *symbol) {
    pointers[offsetOf(field)] = symbol;
  }

  llvm::GlobalVariable *emit(llvm::Module &module, llvm::StringRef name) const;

private:
  char *allocateBytes(size_t bytes);
  size_t offsetOf(const void *address) const;

  struct Piece {
    size_t offset;
    std::vector<uint64_t> words;
  };
  /// By their address here.
  std::map<const char *, Piece> pieces;
  size_t size = 0;
  llvm::StringMap<const char *> interned;
  /// From the offset of each pointer to an offset or a symbol.
  std::map<size_t, std::variant<size_t, llvm::Constant *>> pointers;
};

} // namespace thunderc

#endif // THUNDERC_TARGET_DESCRIPTOR_IMAGE_H
