//===- Memory.h - Loads and stores of vectors -------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_MEMORY_H
#define THUNDERC_CODEGEN_LOOPS_MEMORY_H

#include "Element/InstructionSet.h"
#include "Loops/Point.h"

namespace thunderc::codegen {

/// The values are LLVM's for locality.
enum class Cache : uint8_t { L2 = 2, L1 = 3 };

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
  void prefetch(Builder &b, Cache into) const;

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
/// True in the first `count` of `lanes` lanes; null if that is all of them.
Value laneMask(Builder &b, const Expr &count, int64_t lanes);

/// An array of vectors on the kernel's stack.
class Scratch {
public:
  Scratch(Builder &b, mlir::Type element, int64_t lanes, int64_t slots);

  /// A short vector uses the first lanes of its slot.
  Value load(Builder &b, Value slot, int64_t lanes) const;
  void store(Builder &b, Value slot, Value value) const;

private:
  Value pointerTo(Builder &b, Value slot) const;
  unsigned alignment() const;

  Value base;
  mlir::Type element;
  int64_t slotLanes;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_MEMORY_H
