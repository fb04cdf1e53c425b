//===- KnownStrides.cpp - Strides while a program is built ----------------===//

#include "thunderc/Prims/KnownStrides.h"

#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::prims;

static bool dependsOnPath(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return op ? isControl(op) : !isArgument(tensor);
}

static bool isOpen(Value tensor) {
  return dependsOnPath(tensor) || !typeOf(tensor).hasStrides();
}

/// A new layout hides the loops that its input may come from.
static ValueRange sourcesOfStrides(Operation *op) {
  auto layout = dyn_cast<LayoutOp>(op);
  return layout && !layout.getOrSame() ? layout.getModels() : op->getOperands();
}

std::optional<Exprs> prims::knownStrides(Value tensor) {
  for (SmallVector<Value> waiting{tensor}; !waiting.empty();) {
    Value value = waiting.back();
    if (dependsOnPath(value))
      return std::nullopt;
    Operation *op = value.getDefiningOp();
    if (!op || !isOpen(value)) {
      waiting.pop_back();
    } else if (llvm::any_of(sourcesOfStrides(op), isOpen)) {
      llvm::copy_if(sourcesOfStrides(op), std::back_inserter(waiting), isOpen);
    } else {
      std::optional<Exprs> view = stridesAsView(op);
      value.setType(
          typeOf(value).withStrides(view ? *view : stridesByRule(op)));
    }
  }
  return stridesOf(tensor);
}
