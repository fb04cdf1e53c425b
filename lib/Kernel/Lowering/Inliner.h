//===- Inliner.h - One element of a tensor, as scalar code ------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_LOWERING_INLINER_H
#define THUNDERC_KERNEL_LOWERING_INLINER_H

#include "Builder/NestBuilder.h"

#include <map>

namespace thunderc::kernel {

/// Where a tensor is in memory.
struct Storage {
  Value buffer;
  Exprs strides;
};
using Storages = llvm::DenseMap<Value, Storage>;

/// Writes into a nest the code for elements of tensors, back to those that are
/// in memory.
class Inliner : public NestBuilder {
public:
  Inliner(Operation *step, mlir::Location location, ArrayRef<Expr> extents,
          const Storages &storages)
      : NestBuilder(step, location, extents), storages(storages) {}

  Value valueAt(Value tensor, ArrayRef<Expr> index);
  /// An element of an i64 tensor, as a position below `extent`.
  Expr positionAt(Value tensor, ArrayRef<Expr> index, const Expr &extent);
  Expr positionOf(Value value, const Expr &extent);
  /// Has one element of a tensor be this value.
  void define(Value tensor, ArrayRef<Expr> index, Value value) {
    known[{tensor.getAsOpaquePointer(), index.vec()}] = value;
  }

  Index bind(const Expr &expr) const { return {expr, positions}; }

private:
  /// Integers that come from `iota` stay expressions for as long as they can.
  using Element = std::variant<Value, Expr>;

  Element elementAt(Value tensor, ArrayRef<Expr> index);
  Element compute(Operation *op, ArrayRef<Expr> index);
  Element elementwise(Operation *op, ArrayRef<Expr> index);
  Element cat(Operation *op, ArrayRef<Expr> index);
  Element pad(Operation *op, ArrayRef<Expr> index);
  /// Evaluates only the sides that can be chosen.
  Element choose(Value condition, function_ref<Element()> ifTrue,
                 function_ref<Element()> ifFalse);
  Value materialize(const Element &element);

  const Storages &storages;
  /// The values of the dynamic variables.
  SmallVector<Value> positions;
  std::map<std::pair<void *, std::vector<Expr>>, Element> known;
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_LOWERING_INLINER_H
