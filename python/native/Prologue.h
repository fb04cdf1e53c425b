//===- Prologue.h - Calling a library that has guards -----------*- C++ -*-===//

#ifndef THUNDERC_PYTHON_PROLOGUE_H
#define THUNDERC_PYTHON_PROLOGUE_H

#include "Function.h"

namespace thunderc::python {

/// A tuple of the paths of the further arguments.
Object capturesOf(const thunderc_signature &signature);

/// A callable that reads those from `source`, and then calls `self`.
Object bindCaptures(PyObject *self, const thunderc_signature &signature,
                    PyObject *source);

/// `self` is the object that holds `function`. `keywords` may be null.
Object callWithPrologue(PyObject *self, Function &function, PyObject *arguments,
                        PyObject *keywords);

/// For a library with no prologue. It takes keywords only if its export did.
Object callWithKeywords(Function &function, PyObject *arguments,
                        PyObject *keywords);

} // namespace thunderc::python

#endif // THUNDERC_PYTHON_PROLOGUE_H
