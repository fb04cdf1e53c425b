//===- SplitComplex.h - Complex arithmetic on real tensors ------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_TRANSFORMS_SPLITCOMPLEX_H
#define THUNDERC_PRIMS_TRANSFORMS_SPLITCOMPLEX_H

#include "thunderc/Prims/Builder.h"

namespace thunderc::prims::split {

/// A real or bool tensor whose operators make elementwise prims.
struct Real {
  Builder *builder;
  Value value;

  operator Value() const { return value; }
  Real with(Value other) const { return {builder, other}; }
  Real to(DType dtype) const { return with(builder->convert(value, dtype)); }
  /// A number becomes a tensor of this shape and dtype.
  Real like(double number) const {
    return with(builder->fullLike(value, number));
  }
  Real like(Real other) const { return other; }

  Real apply(Function function, auto... others) const {
    return with(builder->elementwise(function, {value, like(others).value...}));
  }
  Real operator+(auto other) const { return apply(Function::Add, other); }
  Real operator-(auto other) const { return apply(Function::Sub, other); }
  Real operator*(auto other) const { return apply(Function::Mul, other); }
  Real operator/(auto other) const { return apply(Function::Div, other); }
  Real operator<(auto other) const { return apply(Function::Lt, other); }
  Real operator>(auto other) const { return apply(Function::Gt, other); }
  Real operator&(Real other) const { return apply(Function::And, other); }
  Real operator|(Real other) const { return apply(Function::Or, other); }
  Real operator-() const { return apply(Function::Neg); }
  Real is(auto other) const { return apply(Function::Eq, other); }
};

struct Complex {
  Real re, im;

  Complex to(DType part) const { return {re.to(part), im.to(part)}; }
};

/// An elementwise prim of complex operands with a real or bool result.
Real applyToReal(Function function, ArrayRef<Complex> operands);
/// One with a complex result, other than `where`.
Complex applyToComplex(Function function, ArrayRef<Complex> operands);

} // namespace thunderc::prims::split

#endif // THUNDERC_PRIMS_TRANSFORMS_SPLITCOMPLEX_H
