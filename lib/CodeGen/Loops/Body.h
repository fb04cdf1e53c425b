//===- Body.h - A nest's values at a point ----------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_BODY_H
#define THUNDERC_CODEGEN_LOOPS_BODY_H

#include "Loops/Hints.h"
#include "Loops/Memory.h"

#include <map>

namespace thunderc::codegen {

llvm::DenseMap<Operation *, unsigned> findDepths(const kernel::Analysis &nest);
llvm::DenseMap<Operation *, int64_t> findHeights(const kernel::Analysis &nest);

/// Emits values when they are asked for: each once, and in the outermost loop
/// that has all it depends on. What does not change along a vector stays a
/// scalar.
class Body {
public:
  /// `pointers` has the address of each buffer, aligned to `alignment` bytes.
  Body(ElementEmitter &elements, const kernel::Analysis &nest,
       llvm::DenseMap<Value, Value> pointers, int64_t alignment)
      : b(elements.builder), elements(elements), nest(nest),
        pointers(std::move(pointers)), alignment(alignment),
        entry(b.getBlock()), hints(findHints(*nest.body)) {}

  Value valueAt(Value value, const Point &point);
  /// Supplies a value that the schedule has computed, such as a reduction's.
  void define(Value value, const Point &point, Value emitted);
  /// Computes all the values, then stores them. If other threads may store to
  /// the same element, sums must be `atomic`.
  void store(ArrayRef<kernel::StoreOp> stores, const Point &point,
             bool atomic = false);
  /// Makes a store that has a combiner, and gives what it stores. If `isKnown`,
  /// the memory holds `known`.
  Value combine(kernel::StoreOp store, const Point &point, Value isKnown,
                Value known);
  /// Starts to fetch the elements that an access would touch at a point.
  void prefetch(const kernel::Access &access, const Point &point,
                CacheLevel into);
  /// The same for a row that an index picks, whose position is loaded for it.
  void prefetchGathered(const kernel::Access &access, const Point &point);
  /// Where a load with no positions would read.
  Address addressOf(kernel::LoadOp load, const Point &point) {
    return addressOf(load, load.getBuffer(), point, {});
  }

private:
  using Key = std::pair<Operation *, SmallVector<unsigned, 4>>;

  Key keyOf(Value value, const Point &point) const;
  std::optional<bool> decide(Value condition, const Point &point) const;
  bool isInnermost(const Point &point) const;
  /// A `where` with a branch around its costly side. Null if it has none.
  Value emitSkipping(Operation *where, const Point &point);
  /// Emits a polynomial as one wide vector with others of its kind, if it has
  /// any.
  bool emitTogether(Operation *op, const Point &point);
  /// A comparison of the lanes' positions with one number. Null for any other.
  Value emitLaneTest(Operation *op, const Point &point,
                     ArrayRef<Value> operands);
  Value emit(Operation *op, const Point &point, SmallVector<Value> operands);
  Address addressOf(kernel::IndexedOp op, Value buffer, const Point &point,
                    ArrayRef<Value> positions);
  /// If the vectors run along a row that is either wholly in the buffer or
  /// wholly outside, moves the address to a row inside. Returns whether it was
  /// there already, or null if nothing moved.
  Value moveRowInside(Address &address, kernel::IndexedOp op,
                      const Point &point);
  void stream(const Address &address, ArrayRef<Value> values,
              int64_t threshold);

  Builder &b;
  ElementEmitter &elements;
  const kernel::Analysis &nest;
  llvm::DenseMap<Value, Value> pointers;
  int64_t alignment;
  mlir::Block *entry;
  /// While such a branch is emitted: where values of all axes go.
  mlir::Block *branch = nullptr;
  llvm::DenseMap<Operation *, Hints> hints;
  /// For each polynomial that is always needed, how many it has to wait for.
  llvm::DenseMap<Operation *, unsigned> depths = findDepths(nest);
  /// The instructions on the longest path to each op.
  llvm::DenseMap<Operation *, int64_t> heights = findHeights(nest);
  std::map<Key, Value> emitted;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_BODY_H
