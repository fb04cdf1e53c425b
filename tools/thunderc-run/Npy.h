//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//
//
// Both functions throw std::runtime_error with a message that names the file.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_RUN_NPY_H
#define THUNDERC_RUN_NPY_H

#include "Array.h"

#include <string>

namespace thunderc::run {

/// Takes versions 1 to 3, either byte order, and C or Fortran order.
Array readNpy(const std::string &path);

/// NumPy has no bfloat16, so that is written as float32. An 8-bit float is
/// written as its bits.
void writeNpy(const std::string &path, const thunderc_tensor &tensor);

} // namespace thunderc::run

#endif // THUNDERC_RUN_NPY_H
