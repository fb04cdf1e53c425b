//===- Source.h - Following an index back through views ---------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_SOURCE_H
#define THUNDERC_PRIMS_SOURCE_H

#include "thunderc/Prims/Ops.h"

namespace thunderc::prims {

/// An element of a tensor that is not a view.
struct Source {
  /// Follows views back from `tensor[index]`, until one `isEnd`.
  static Source of(Value tensor, ArrayRef<Expr> index,
                   function_ref<bool(Value)> isEnd = nullptr);
  /// The same for each element of `tensor`: the index is over its own axes.
  static Source of(Value tensor) { return of(tensor, axesOf(sizesOf(tensor))); }
  bool operator==(const Source &) const = default;

  Value tensor;
  Exprs index;
};

/// The axes that an index depends on, with a bit for each.
uint64_t axesIn(ArrayRef<Expr> index);
/// The index with `positions[k]` in place of axis k.
Exprs compose(ArrayRef<Expr> index, ArrayRef<Expr> positions);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_SOURCE_H
