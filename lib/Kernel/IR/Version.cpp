//===- Version.cpp - One of several nests for the same work ---------------===//

#include "thunderc/Kernel/Version.h"
#include "thunderc/Kernel/Control.h"

using namespace thunderc;
using namespace thunderc::kernel;

static constexpr llvm::StringLiteral runsName = "kernel.runs";
static constexpr llvm::StringLiteral typicalName = "kernel.typical";

Version Version::of(Operation *step) {
  if (auto launch = dyn_cast<LaunchOp>(step))
    step = &launch.getBody()->front();
  Version version;
  if (auto runs = step->getAttrOfType<prims::ExprsAttr>(runsName))
    version.runs = product(runs.getValue());
  if (auto typical = step->getAttrOfType<mlir::IntegerAttr>(typicalName))
    version.typical = std::max<int64_t>(typical.getValue().getSExtValue(), 1);
  return version;
}

void Version::attachTo(NestOp nest) const {
  if (runs != 1)
    nest->setAttr(runsName, prims::ExprsAttr::get(nest.getContext(), runs));
  if (typical)
    nest->setAttr(typicalName, mlir::Builder(nest).getI64IntegerAttr(*typical));
}
