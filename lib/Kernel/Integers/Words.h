//===- Words.h - How a quantised weight's codes are stored ------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_INTEGERS_WORDS_H
#define THUNDERC_KERNEL_INTEGERS_WORDS_H

#include "thunderc/Prims/Builder.h"

namespace thunderc::kernel {

/// How the codes along a tensor's last dimension are packed into words. A word
/// has a *field* for each of the `terms` that a dot instruction multiplies in a
/// lane. A field holds one code, or several of 4 bits each. Those are
/// interleaved so that a shift and a mask give a word of neighbours. With 4
/// terms and 2 codes in a field:
///
///   bits    0    4    8    12   16   20   24   28
///   codes | c0 | c4 | c1 | c5 | c2 | c6 | c3 | c7 |
struct WordFormat {
  /// Two codes to a byte, for codes from `lowest` on.
  static WordFormat ofNibbles(int64_t lowest) {
    return {DType::U8, 1, 2, -lowest};
  }
  int64_t codesPerWord() const { return terms * codesPerField; }

  Value encode(prims::Builder &b, Value codes) const;
  /// The words with one code in each field, so `codesPerField` times as many.
  Value unpackNibbles(prims::Builder &b, Value words) const;
  /// The codes again, as i32.
  Value decode(prims::Builder &b, Value words) const;

  DType field;
  int64_t terms, codesPerField = 1;
  /// What is added to each code.
  int64_t offset = 0;
};

inline bool fitsNibble(Range range) {
  return range.isBounded() && range.max - range.min < 16;
}

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_INTEGERS_WORDS_H
