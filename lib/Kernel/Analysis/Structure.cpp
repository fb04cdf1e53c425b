//===- Structure.cpp - Recognising equal steps ----------------------------===//

#include "thunderc/Kernel/Structure.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace thunderc;

SmallVector<Value> kernel::buffersOf(Operation *step) {
  Effects effects(step);
  effects.reads.insert_range(effects.writes);
  return llvm::to_vector(effects.reads);
}

/// Gives `add` the step's names, types and attributes, and `refer` a number for
/// each operand.
static void describe(Operation *step, ArrayRef<Value> buffers, auto add,
                     auto refer) {
  llvm::DenseMap<Value, uintptr_t> numbers;
  auto declare = [&](Value value) {
    numbers.try_emplace(value, numbers.size());
    add(value.getType());
  };
  llvm::for_each(buffers, declare);
  step->walk([&](Operation *op) {
    add(op->getName());
    add(op->getPropertiesAsAttribute());
    llvm::for_each(op->getResults(), declare);
    for (Value operand : op->getOperands())
      refer(numbers.at(operand));
  });
}

std::vector<uintptr_t> kernel::structureOf(Operation *step,
                                           ArrayRef<Value> buffers) {
  std::vector<uintptr_t> key;
  auto add = [&](auto unique) {
    key.push_back(reinterpret_cast<uintptr_t>(unique.getAsOpaquePointer()));
  };
  describe(step, buffers, add, [&](uintptr_t value) { key.push_back(value); });
  return key;
}

std::string kernel::fingerprintOf(Operation *step) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto print = [&](auto part) { os << part << ' '; };
  describe(step, buffersOf(step), print, print);
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true, 16);
}
