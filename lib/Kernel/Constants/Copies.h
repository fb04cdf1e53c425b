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
  /// Rewrites a load of the source into a load of this copy. The load is in
  /// another module, so it gets a new constant buffer there, which is returned.
  Value redirect(LoadOp load) const;

  /// The strides of one axis of the nest that copies. Dividing an offset in the
  /// source by each `inSource`, the largest first, gives the element's
  /// position.
  struct Strides {
    int64_t inSource, inCopy;
  };
  SmallVector<Strides> axes;
  Value buffer;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CONSTANTS_COPIES_H
