//===- Entry.h - A function's arguments, as its caller passes them *- C++
//-*-===//

#ifndef THUNDERC_PRIMS_ENTRY_H
#define THUNDERC_PRIMS_ENTRY_H

#include "thunderc/Prims/Signature.h"

namespace thunderc {

bool isResultSlot(mlir::Value buffer);
/// Has calls align those of the buffers that are arguments or results.
void requireAlignment(llvm::ArrayRef<mlir::Value> buffers, unsigned bytes);

} // namespace thunderc

#endif // THUNDERC_PRIMS_ENTRY_H
