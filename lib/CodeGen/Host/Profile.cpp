//===- Profile.cpp - Telling an observer of kernels -----------------------===//

#include "Host/Program.h"

#include "thunderc/Kernel/Summary.h"

using namespace thunderc;
using namespace thunderc::codegen;

void ProgramEmitter::notify(Operation &step, bool hasEnded) {
  auto fields = step.getAttrOfType<mlir::ArrayAttr>(kernel::profileAttribute);
  if (!fields || !isa<kernel::KernelStep>(step))
    return;
  auto index =
      fields.empty() ? nullptr : dyn_cast<mlir::IntegerAttr>(fields[0]);
  if (!index || fields.size() != 4 ||
      !llvm::all_of(llvm::drop_begin(fields), llvm::IsaPred<mlir::StringAttr>))
    return;
  if (!hasEnded) {
    std::string texts;
    for (mlir::Attribute field : llvm::drop_begin(fields))
      texts += cast<mlir::StringAttr>(field).str() + '\0';
    profileTexts = text(texts);
  }
  callRuntime("thunderc_rt_notify", nullptr,
              {call, number(index.getInt(), 32), number(hasEnded, 32),
               profileTexts,
               number(kernel::bytesRead(&step) + kernel::bytesWritten(&step)),
               number(kernel::flopsOf(&step))});
}
