//===- Numbers.cpp - Numbers as tensors of one element --------------------===//

#include "thunderc/Runtime/Numbers.h"
#include "thunderc/Runtime/Values.h"

using namespace thunderc;

/// Calls `action` with a zero of the C++ type for a floating-point dtype, or
/// for the parts of a complex one, and with the number of parts.
template <typename Action>
static void withFloatType(thunderc_dtype dtype, Action action) {
  int parts = dtype.code == THUNDERC_DTYPE_COMPLEX ? 2 : 1;
  if (dtype.code == THUNDERC_DTYPE_BFLOAT)
    action(__bf16(), parts);
  else if (dtype.bits == 16 * parts)
    action(_Float16(), parts);
  else if (dtype.bits == 32 * parts)
    action(float(), parts);
  else
    action(double(), parts);
}

void runtime::loadNumber(thunderc_value &number, const void *element,
                         thunderc_dtype dtype) {
  if (isInexact(dtype)) {
    withFloatType(dtype, [&](auto part, int parts) {
      for (int index = 0; index < parts; ++index) {
        memcpy(&part, static_cast<const char *>(element) + index * sizeof(part),
               sizeof(part));
        number.as.parts[index] = static_cast<double>(part);
      }
    });
    return;
  }
  int64_t value = 0;
  memcpy(&value, element, dtype.bits / 8);
  int unused = 64 - dtype.bits;
  if (dtype.code == THUNDERC_DTYPE_INT)
    value = value << unused >> unused;
  else if (value < 0)
    number.flags |= THUNDERC_UNSIGNED;
  number.as.integer = value;
}

bool runtime::storeNumber(void *element, thunderc_dtype dtype,
                          const thunderc_value &number) {
  if (isInexact(dtype)) {
    withFloatType(dtype, [&](auto part, int parts) {
      for (int index = 0; index < parts; ++index)
        static_cast<decltype(part) *>(element)[index] =
            static_cast<decltype(part)>(number.as.parts[index]);
    });
    return true;
  }
  memcpy(element, &number.as.integer, dtype.bits / 8);
  thunderc_value stored = {.kind = number.kind};
  loadNumber(stored, element, dtype);
  return stored.as.integer == number.as.integer &&
         (number.as.integer >= 0 ||
          stored.flags == (number.flags & THUNDERC_UNSIGNED));
}
