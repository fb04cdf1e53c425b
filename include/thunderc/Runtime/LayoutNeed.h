//===- LayoutNeed.h - What a program needs of a caller's layout -*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_LAYOUTNEED_H
#define THUNDERC_RUNTIME_LAYOUTNEED_H

#include <cstdint>

namespace thunderc::runtime {

struct LayoutNeed {
  /// What to do with an argument whose strides are not the compiled ones. Each
  /// is stricter than those before it.
  enum Strides : uint8_t {
    /// Work on a copy, and copy it back if it is written.
    Any,
    /// It is written only through one `reshape`. If that would be a copy, as
    /// `joined` tells, the caller's tensor stays as it is.
    Reshaped,
    /// The same for `contiguous`, which would always be a copy. On a result:
    /// it is no view of such an argument.
    Copied,
    /// Refuse it.
    Same,
    /// Also if they differ only in dimensions of size 1.
    Identical,
  };

  Strides strides = Any;
  /// Whether the program counts from the start of the argument's storage.
  bool startsStorage = false;
  /// Bit k is set if the `reshape` joins dimension k with the next.
  uint64_t joined = 0;
};

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_LAYOUTNEED_H
