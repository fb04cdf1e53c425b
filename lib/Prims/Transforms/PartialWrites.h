//===- PartialWrites.h - A write to a part, as a scatter --------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_PARTIALWRITES_H
#define THUNDERC_PRIMS_TRANSFORMS_PARTIALWRITES_H

#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/Ops.h"

namespace thunderc::prims {

/// `whole`, with the element of `part` at each position put at `index`.
Value withPart(Builder &b, Value whole, Layout layout, Value part,
               ArrayRef<Expr> index);

/// What `scatter` does to a part of `whole`, done to `whole` itself, so that
/// the part is not copied. Null unless each of `index` follows at most one
/// axis.
Value scatterThrough(Builder &b, ScatterOp scatter, Value whole,
                     ArrayRef<Expr> index);

/// The scatter into `old` that gives `tensor`, if there is one.
ScatterOp scatterBetween(Value old, Value tensor);

} // namespace thunderc::prims

#endif // THUNDERC_PRIMS_TRANSFORMS_PARTIALWRITES_H
