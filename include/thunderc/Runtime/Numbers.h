//===- Numbers.h - Numbers as tensors of one element ------------*- C++ -*-===//

#ifndef THUNDERC_RUNTIME_NUMBERS_H
#define THUNDERC_RUNTIME_NUMBERS_H

#include "thunderc/thunderc.h"

namespace thunderc::runtime {

/// Sets the payload of `number`, whose kind suits `dtype`, from an element.
void loadNumber(thunderc_value &number, const void *element,
                thunderc_dtype dtype);

/// The reverse. False if an integer does not fit.
bool storeNumber(void *element, thunderc_dtype dtype,
                 const thunderc_value &number);

} // namespace thunderc::runtime

#endif // THUNDERC_RUNTIME_NUMBERS_H
