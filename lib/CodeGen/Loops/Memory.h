//===- Memory.h - Loads and stores of vectors -------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_MEMORY_H
#define THUNDERC_CODEGEN_LOOPS_MEMORY_H

#include "Element/Element.h"
#include "Loops/Point.h"

namespace thunderc::codegen {

using kernel::CacheLevel;

/// The elements that one access touches at one point. Lanes that are past the
/// end of the loop, or may be outside the buffer, are masked off.
struct Address {
  /// Computes an expression over the same variables, as an i64.
  Value emitWide(Builder &b, const Expr &expr) const;
  /// The same, in 32 bits if the counters are and that is enough.
  Value emit(Builder &b, const Expr &expr) const;
  /// The same, in 32 bits also if it is a vector.
  Value emitNarrow(Builder &b, const Expr &expr) const;
  bool variesAlongLanes() const;
  /// An i1: whether the buffer has an element at `index`.
  Value contains(Builder &b, const Expr &index) const;

  /// A scalar, if the address does not vary.
  Value load(Builder &b) const;
  void store(Builder &b, Value value, bool streaming) const;
  /// Stores `values[k]` k elements further on. Together they leave no gap.
  void interleave(Builder &b, ArrayRef<Value> values, bool streaming) const;
  void addAtomically(Builder &b, Value scalar) const;
  void prefetch(Builder &b, CacheLevel into) const;

  InstructionSet *instructions = nullptr;
  Value base;
  mlir::Type element;
  Expr offset, length;
  bool isInside = true, prefers32Bits = false;
  /// The bytes that the buffer is aligned to, where that matters.
  int64_t alignment = 1;
  Binding vector;
  SmallVector<Value> counters, dynamics;
};

/// The address of an element, or of one for each lane of `offset`.
Value advance(Builder &b, Value base, mlir::Type element, Value offset);
void prefetchLine(Builder &b, Value pointer, CacheLevel into);
/// An array on the kernel's stack, aligned to a cache line.
Value allocate(Builder &b, mlir::Type element, int64_t count);
/// True in the first `count` of `lanes` lanes; null if that is all of them.
/// The count may use the counters of `at`.
Value laneMask(Builder &b, const Expr &count, int64_t lanes,
               const Address &at = {});

/// An array of vectors on the kernel's stack.
class Scratch {
public:
  Scratch(ElementEmitter &elements, DType dtype, int64_t lanes, int64_t slots);

  /// A short vector uses the first lanes of its slot.
  Value load(const Scope &scope, const Expr &slot, int64_t lanes) const;
  void store(const Scope &scope, const Expr &slot, Value value) const;

private:
  Value pointerTo(const Scope &scope, const Expr &slot) const;

  ElementEmitter *elements;
  bool isBool;
  mlir::Type element;
  int64_t slotLanes;
  unsigned alignment;
  Value base;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_MEMORY_H
