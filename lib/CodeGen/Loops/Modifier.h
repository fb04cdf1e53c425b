//===- Modifier.h - What attention does to its scores -----------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_MODIFIER_H
#define THUNDERC_CODEGEN_LOOPS_MODIFIER_H

#include "Loops/Body.h"

#include "thunderc/Kernel/Attention.h"

namespace thunderc::codegen {

/// Emits the region of an attention step, in the block where this is made.
/// What two scores have in common is emitted once.
class Modifier {
public:
  Modifier(ElementEmitter &elements, kernel::AttentionOp op,
           const llvm::DenseMap<Value, Value> &pointers, const Scope &scope,
           ArrayRef<Expr> batch);

  /// Goes to a position along the rows or the keys, or to a vector of `count`.
  void moveTo(kernel::AttentionOp::Axis axis, const Expr &start,
              const Expr &count = 1, int64_t lanes = 1);
  /// Both have as many lanes as the position has.
  Value modify(Value score);
  Value isVisible() { return valueOf(op.getVisible()); }

private:
  Value valueOf(Value value);

  Builder &b;
  kernel::AttentionOp op;
  kernel::Analysis analysis;
  Body body;
  Point point;
  std::map<Expr, unsigned> ids;
  int64_t width = 1;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_MODIFIER_H
