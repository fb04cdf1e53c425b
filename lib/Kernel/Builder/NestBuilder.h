//===- NestBuilder.h - Writing a nest, folded as it goes --------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_BUILDER_NESTBUILDER_H
#define THUNDERC_KERNEL_BUILDER_NESTBUILDER_H

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Prims/Builder.h"
#include "thunderc/Prims/UniqueOps.h"

#include "mlir/IR/IRMapping.h"

namespace thunderc::kernel {

/// A new buffer in the workspace of the function that holds `step`.
Value allocate(Operation *step, DType dtype, const Expr &length);
/// The same, with a nest before the step that fills it with zeros.
Value allocateZeros(Operation *step, DType dtype, const Expr &length);

/// An expression, with the values of its dynamic variables.
struct Index {
  Expr expr;
  ArrayRef<Value> positions = {};
};

class NestBuilder {
public:
  /// Starts an empty nest before `step`.
  NestBuilder(Operation *step, mlir::Location location, ArrayRef<Expr> extents);

  /// Folds an op that `b` has just made, or finds an equal one.
  Value add(Value value);

  Value constant(mlir::Attribute scalar, DType dtype);
  Value index(const Index &index);
  Value nonNegative(const Index &index);
  Value load(Value buffer, const Index &index);
  StoreOp store(Value value, Value buffer, const Index &index);
  Value apply(Function function, ValueRange operands);
  Value convert(Value value, DType dtype);
  Value reduce(Combiner combiner, Value value, Value factor, AxisSet axes,
               bool running = false, bool relaxed = false);

  /// Copies another nest's body, with its axis k at `positions[k]`. Where
  /// `replace` gives a value, that stands for the op; a null one drops a store.
  void inlineBody(
      NestOp source, ArrayRef<Expr> positions,
      function_ref<std::optional<Value>(Operation *, const mlir::IRMapping &)>
          replace = nullptr);

  /// The same for one op, whose operands are in `values`, where it then is too.
  void inlineOp(Operation *op, ArrayRef<Expr> positions,
                mlir::IRMapping &values);

  /// Removes dead code.
  NestOp finish();

  NestOp nest;
  /// The nest's own axes.
  Exprs axes;
  prims::Builder b;

private:
  template <typename Op, typename... Args>
  Op createIndexed(const Index &index, Args... leading);

  UniqueOps unique;
};

/// Replaces a nest by one with other axes; its axis k goes to `positions[k]`.
NestOp remapAxes(NestOp nest, ArrayRef<Expr> extents, ArrayRef<Expr> positions);

/// Replaces a nest by one that takes a position from each of so many `parts` of
/// an axis at once. Returns false if it cannot.
bool jam(NestOp nest, int64_t axis, int64_t parts);

/// What the collapse-axes pass does to one nest. It may be replaced.
NestOp collapseAxes(NestOp nest);
/// The same without splitting any axis.
NestOp joinAxes(NestOp nest);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_BUILDER_NESTBUILDER_H
