//===- Entry.cpp - A function's arguments, as its caller passes them ------===//

#include "thunderc/Prims/Entry.h"

using namespace thunderc;

static mlir::ModuleOp moduleOf(mlir::Value buffer) {
  return buffer.getParentRegion()->getParentOfType<mlir::ModuleOp>();
}

bool thunderc::isResultSlot(mlir::Value buffer) {
  auto slot = dyn_cast<mlir::BlockArgument>(buffer);
  if (!slot)
    return false;
  mlir::FailureOr<Signature> signature = Signature::read(moduleOf(buffer));
  return succeeded(signature) &&
         slot.getArgNumber() >= signature->numArgumentSlots &&
         slot.getArgNumber() < signature->slots.size();
}

void thunderc::requireAlignment(llvm::ArrayRef<mlir::Value> buffers,
                                unsigned bytes) {
  if (buffers.empty())
    return;
  mlir::FailureOr<Signature> signature =
      Signature::read(moduleOf(buffers.front()));
  if (failed(signature))
    return;
  for (mlir::Value buffer : buffers)
    if (auto slot = dyn_cast<mlir::BlockArgument>(buffer);
        slot && slot.getArgNumber() < signature->slots.size())
      signature->slots[slot.getArgNumber()].alignment = bytes;
  signature->write(moduleOf(buffers.front()));
}
