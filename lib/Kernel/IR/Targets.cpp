//===- Machine.cpp - The target's description as an attribute -------------===//

#include "thunderc/Kernel/Machine.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

using namespace thunderc;

static constexpr llvm::StringLiteral attributeName = "kernel.machine";

static void forEachField(auto &machine, auto visit) {
  visit("vector_bytes", machine.vectorBytes);
  visit("vector_registers", machine.vectorRegisters);
  visit("gpu", machine.isGpu);
  if (machine.isGpu) {
    visit("oldest_gpu", machine.oldestGpu);
    visit("newest_gpu", machine.newestGpu);
    visit("tf32_products", machine.tf32Products);
    visit("tf32_convolutions", machine.tf32Convolutions);
  }
  visit("fma", machine.hasFma);
  visit("bf16_pairs", machine.hasBf16Pairs);
  visit("l1_bytes", machine.l1Bytes);
  visit("l2_bytes", machine.l2Bytes);
  visit("streaming_bytes", machine.streamingBytes);
}

Machine Machine::read(mlir::ModuleOp module) {
  Machine machine;
  if (auto fields = module->getAttrOfType<mlir::DictionaryAttr>(attributeName))
    forEachField(machine, [&](llvm::StringRef name, auto &field) {
      if (auto value = fields.getAs<mlir::IntegerAttr>(name))
        field = value.getValue().getLimitedValue(
            name == "streaming_bytes" ? INT64_MAX : int64_t{1} << 40);
    });
  machine.vectorBytes =
      llvm::bit_floor(std::clamp(machine.vectorBytes, 16U, 64U));
  return machine;
}

void Machine::write(mlir::ModuleOp module) const {
  mlir::Builder b(module);
  mlir::NamedAttrList fields;
  forEachField(*this, [&](llvm::StringRef name, int64_t value) {
    fields.set(name, b.getI64IntegerAttr(value));
  });
  module->setAttr(attributeName, fields.getDictionary(b.getContext()));
}
