//===- Sizes.cpp - The step that gives a symbol its value -----------------===//

#include "thunderc/Kernel/Sizes.h"

#include "mlir/IR/OpImplementation.h"

#define GET_OP_CLASSES
#include "thunderc/Kernel/Sizes.cpp.inc"
