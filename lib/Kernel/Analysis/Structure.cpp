//===- Structure.cpp - Recognising equal steps ----------------------------===//

#include "thunderc/Kernel/Structure.h"

using namespace thunderc;

SmallVector<Value> kernel::buffersOf(Operation *step) {
  Effects effects(step);
  effects.reads.insert_range(effects.writes);
  return llvm::to_vector(effects.reads);
}

std::vector<uintptr_t> kernel::structureOf(Operation *step,
                                           ArrayRef<Value> buffers) {
  std::vector<uintptr_t> key;
  auto add = [&](const void *unique) {
    key.push_back(reinterpret_cast<uintptr_t>(unique));
  };
  llvm::DenseMap<Value, uintptr_t> numbers;
  auto declare = [&](Value value) {
    numbers.try_emplace(value, numbers.size());
    add(value.getType().getAsOpaquePointer());
  };
  llvm::for_each(buffers, declare);
  step->walk([&](Operation *op) {
    add(op->getName().getAsOpaquePointer());
    add(op->getPropertiesAsAttribute().getAsOpaquePointer());
    llvm::for_each(op->getResults(), declare);
    for (Value operand : op->getOperands())
      key.push_back(numbers.at(operand));
  });
  return key;
}
