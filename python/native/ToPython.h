//===- ToPython.h - Tagged values as Python objects -------------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_TOPYTHON_H
#define THUNDERC_PYTHON_TOPYTHON_H

#include "Object.h"
#include "thunderc/thunderc.h"

#include <span>

namespace thunderc::python {

/// Converts anything but a tensor. A THUNDERC_RESULT picks one of `results`.
Object toPython(const thunderc_value &value,
                std::span<PyObject *const> results);

/// Describes a value of `signature`: a TensorSpec for a tensor, a type for a
/// number that is not constant, and `...` for what is not looked at.
Object describe(const thunderc_value &value,
                const thunderc_signature &signature);

/// A TensorSpec.
Object specOf(const thunderc_value &tensor,
              std::span<const thunderc_size> sizes = {});

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_TOPYTHON_H
