//===- Outdated.cpp - Tensors that were given other strides ---------------===//

#include "Interpreter/Outdated.h"

#include "thunderc/Prims/KnownStrides.h"
#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

/// `x.contiguous()` is x itself, unless it has other strides.
static mlir::Value identityOf(mlir::Value tensor) {
  while (auto layout = tensor.getDefiningOp<prims::LayoutOp>()) {
    if (!layout.getOrSame() ||
        (prims::knownStrides(tensor) != prims::knownStrides(layout.getInput())))
      break;
    tensor = layout.getInput();
  }
  return tensor;
}

void OutdatedTensors::add(const Tensor &tensor) {
  mlir::Value identity = identityOf(tensor.value());
  require(!llvm::isa<mlir::BlockArgument>(identity),
          "changing an argument's sizes or strides is not supported");
  values.insert(identity);
}

bool OutdatedTensors::areIn(const Object &object) const {
  if (const auto *collection = object.getIf<Collection>())
    return llvm::any_of(collection->items,
                        [&](const Object &item) { return areIn(item); });
  const auto *tensor = object.getIf<Tensor>();
  return tensor && !tensor->isNumber() &&
         values.contains(identityOf(tensor->value()));
}

} // namespace thunderc::importer
