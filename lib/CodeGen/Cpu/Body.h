//===- Body.h - A nest's values at a point ----------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_BODY_H
#define THUNDERC_CODEGEN_CPU_BODY_H

#include "Cpu/Memory.h"

#include "thunderc/CodeGen/Element.h"

#include <map>

namespace thunderc::cpu {

/// Emits values when they are asked for: each once, and in the outermost loop
/// that has all it depends on. What does not change along a vector stays a
/// scalar.
class Body {
public:
  /// `pointers` has the address of each buffer.
  Body(mlir::ImplicitLocOpBuilder &b, ElementEmitter &elements,
       const kernel::Analysis &nest, llvm::DenseMap<Value, Value> pointers)
      : b(b), elements(elements), nest(nest), pointers(std::move(pointers)),
        entry(b.getBlock()) {}

  Value valueAt(Value value, const Point &point);
  /// Supplies a value that the schedule has computed, such as a reduction's.
  void define(Value value, const Point &point, Value emitted);
  /// Computes all the values, then stores them.
  void store(ArrayRef<kernel::StoreOp> stores, const Point &point);
  /// Starts to fetch the elements that an access would touch at a point.
  void prefetch(const kernel::Access &access, const Point &point, Cache into);

private:
  using Key = std::pair<Operation *, SmallVector<unsigned, 4>>;

  Key keyOf(Value value, const Point &point) const;
  std::optional<bool> decide(Value condition, const Point &point) const;
  Value emit(Operation *op, const Point &point, SmallVector<Value> operands);
  Address addressOf(kernel::IndexedOp op, Value buffer, const Point &point,
                    ArrayRef<Value> positions);

  mlir::ImplicitLocOpBuilder &b;
  ElementEmitter &elements;
  const kernel::Analysis &nest;
  llvm::DenseMap<Value, Value> pointers;
  mlir::Block *entry;
  std::map<Key, Value> emitted;
};

} // namespace thunderc::cpu

#endif // THUNDERC_CODEGEN_CPU_BODY_H
