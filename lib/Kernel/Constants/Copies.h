//===- Copies.h - Reading a table from its packed copy ----------*- C++ -*-===//
//
// A table of embeddings is often the last product's weight as well. That needs
// it in panels, so the rows are looked up there, and it is stored once.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_KERNEL_CONSTANTS_COPIES_H
#define THUNDERC_KERNEL_CONSTANTS_COPIES_H

#include "thunderc/Kernel/Ops.h"

namespace thunderc::kernel {

/// Whether a table is large, and none of its readers needs its layout.
bool mayReadFromCopy(Value table, ArrayRef<Operation *> readers);

/// A buffer that has every element of another, in some other order.
struct Copy {
  static std::vector<Copy> allOf(Value source);
  /// Has a load of the source read a new constant buffer, which stands for this
  /// one. Returns that.
  Value redirect(LoadOp load) const;

  /// An offset in the source is a number with these digits, the highest first.
  struct Digit {
    int64_t inSource, inCopy;
  };
  SmallVector<Digit> digits;
  Value buffer;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CONSTANTS_COPIES_H
