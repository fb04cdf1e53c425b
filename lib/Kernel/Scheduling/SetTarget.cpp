//===- SetTarget.cpp - A target for a module that has none ----------------===//

#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

#include "mlir/AsmParser/AsmParser.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_SETTARGET
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

namespace {
struct SetTarget : impl::SetTargetBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation()->hasAttr(targetAttrName))
      return;
    mlir::Attribute parsed = mlir::parseAttribute(target, &getContext());
    if (!isa_and_present<CpuAttr, GpuAttr>(parsed)) {
      mlir::emitError(getOperation().getLoc(),
                      "a target is a #kernel.cpu or a #kernel.gpu");
      return signalPassFailure();
    }
    getOperation()->setAttr(targetAttrName, parsed);
  }
};
} // namespace
