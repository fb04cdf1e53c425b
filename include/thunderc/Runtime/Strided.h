//===- Strided.h - Tensors with any strides ---------------------*- C++ -*-===//
//
// Every tensor here has at least one element, and two tensors have the same
// dtype and sizes unless stated otherwise.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUNTIME_STRIDED_H
#define THUNDERC_RUNTIME_STRIDED_H

#include "thunderc/thunderc.h"

namespace thunderc::runtime {

/// Ignores dimensions of size 1.
bool haveSameStrides(const thunderc_tensor &a, const thunderc_tensor &b);

/// Finds the addresses that the elements lie between. False on overflow.
bool findExtent(const thunderc_tensor &tensor, uintptr_t &begin,
                uintptr_t &end);

/// False only if each element has an address of its own.
bool mayOverlapItself(const thunderc_tensor &tensor);

void copyElements(const thunderc_tensor &to, const thunderc_tensor &from);
bool haveSameBits(const thunderc_tensor &a, const thunderc_tensor &b);

/// Applies THUNDERC_NEGATED and THUNDERC_CONJUGATED, as `flags` has them, to a
/// tensor with no negative stride, and to the gaps between its elements.
void flipSigns(const thunderc_tensor &tensor, uint32_t flags);

/// `view`, of any sizes, picks elements from memory laid out as `base`. Finds
/// the strides and the offset in bytes that pick the same elements from
/// `actual`, which is `base` with other strides. False if there are none, as
/// when the view merges dimensions that `actual` keeps apart.
bool restride(const thunderc_tensor &view, const thunderc_tensor &base,
              const thunderc_tensor &actual, int64_t *strides, int64_t &offset);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_STRIDED_H
