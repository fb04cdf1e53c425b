//===- Loops.h - Loops in a program that is being built ---------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_VALUES_LOOPS_H
#define THUNDERC_IMPORT_VALUES_LOOPS_H

#include "Values/Object.h"

#include "thunderc/Prims/Control.h"

namespace thunderc::importer {

/// Runs `body` so many times, on the step's number and what it last gave. That
/// has to keep the dtypes and the sizes of `inits`. A few steps are unrolled.
Tensors repeat(const Expr &count, ArrayRef<Tensor> inits,
               function_ref<Tensors(const Tensor &, ArrayRef<Tensor>)> body);
/// Likewise for as long as `holds` gives a true 0-d bool. A GPU waits for that.
Tensors repeatWhile(function_ref<Tensor(ArrayRef<Tensor>)> holds,
                    ArrayRef<Tensor> inits,
                    function_ref<Tensors(ArrayRef<Tensor>)> body);

/// A copy of `stack[index]`, with the strides that the view would have.
Tensor rowOf(const Tensor &stack, const Tensor &index);
/// The stack with that row replaced. A loop does this in place.
Tensor withRow(const Tensor &stack, const Tensor &index, const Tensor &row);

/// Whether one can take the other's place, if their sizes allow.
bool isLike(const Tensor &a, const Tensor &b);
/// A number if `model` is one.
Tensor like(const Tensor &model, Value value);
/// Starts a branch with empty sides, and no results so far.
prims::IfOp makeIf(Value predicate);

/// A `prims.while` whose body is being written.
class Loop {
public:
  /// `operands` has all that the trace hands to the loop.
  Loop(const Tensor &starts, ArrayRef<Object> operands,
       std::optional<Expr> count = {});

  /// Adds a carry, and gives its value in the body.
  Tensor carry(function_ref<Tensor()> init);
  Tensors carry(ArrayRef<Tensor> inits);
  /// Sets the next values of those carries that have none yet, and gives all.
  Tensors advance(ArrayRef<Tensor> values);
  /// Whether the body writes to `stand`, its copy of `operand` or of a part.
  bool writesThrough(const Tensor &stand, const Tensor &operand) const;
  /// Lets writes to the trace's carries, which come first, reach the tensors
  /// that those started as.
  void writeBack(size_t count);
  Tensors finish(const Tensor &again);

private:
  bool writesTo(Value tensor) const;

  prims::WhileOp op;
  SmallVector<Value> owners;
  Tensors inits, carries, nexts;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_LOOPS_H
