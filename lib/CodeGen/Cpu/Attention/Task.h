//===- Task.h - What both attention kernels are written with ----*- C++ -*-===//
//
// This is the online softmax. A task takes some rows (queries) through the
// keys, a block at a time. For each row it keeps the largest score so far, the
// sum of the *weights* exp(score - largest), and the sums of the weights times
// the values. When the largest grows, the sums shrink to match.
//
// The largest starts as the lowest finite number, so that a row of -inf needs
// no care until the end: its sum is 0. A NaN or +inf makes the sum NaN.
//
// The sums are divided only at the end, so those of large values can overflow
// where their mean does not. Such a task runs again with smaller weights.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CPU_ATTENTION_TASK_H
#define THUNDERC_CODEGEN_CPU_ATTENTION_TASK_H

#include "Cpu/Microkernel.h"
#include "Loops/Memory.h"
#include "Loops/Modifier.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::codegen {

/// An operand or scratch memory. Its rows are contiguous, unless it `repeats`
/// one element along each.
struct Matrix {
  Value base;
  DType dtype = DType::F32;
  std::function<Expr(const Expr &row, const Expr &column)> offset;
  bool repeats = false;
};

/// The body of a function `(buffers, firstTask, endTask)`, while it is written.
class AttentionTask : public Scope {
public:
  using Op = kernel::AttentionOp;

  /// `pointers` has the address of each of the op's operands, and then of each
  /// buffer that its region loads from.
  AttentionTask(Builder &b, CpuInstructions &instructions, Op op,
                ValueRange pointers);

  static constexpr double infinity = std::numeric_limits<double>::infinity();

  /// Visits `count` positions, a vector at a time. `body` gets the vector's
  /// first position and its length. `unrolled` applies only to a short loop.
  Values
  vectors(const Expr &count, ValueRange carried, bool unrolled,
          function_ref<Values(const Expr &, const Expr &, ValueRange)> body);
  void vectors(const Expr &count,
               function_ref<void(const Expr &, const Expr &)> body);
  /// min(size, total - start), in a form that shows what divides it.
  Expr countFrom(const Expr &total, const Expr &start, int64_t size);

  /// Loops over the tasks that the function was called for. Each has `rows`
  /// rows and one of so many `pieces` of the keys. It sets the operands and
  /// `piece`, and gives `body` the batch's number and the first row. Returns
  /// the number of tasks in all.
  Expr tasks(int64_t rows, function_ref<void(const Expr &, const Expr &)> body,
             const Expr &pieces = 1);
  /// Of the current task: the rows that each of its pieces leaves in the op's
  /// scratch memory, one piece after another.
  Matrix partials();
  /// Counts the current piece as done, and returns how many were before it.
  Value arrive();
  /// Runs `body` with a factor of 1 for its weights. If the vector that it
  /// returns has a NaN, which says that a sum is not finite, it runs once more
  /// with a smaller factor.
  void withoutOverflow(function_ref<Lanes(Lanes factor)> body);
  /// Row `first + k`, or the last row if that is past the end.
  Expr rowAt(const Expr &first, const Expr &k);
  /// The last key that a causal row sees.
  Expr positionOf(const Expr &row) const;

  /// Scratch memory on the stack.
  Matrix array(int64_t rows, int64_t columns);
  /// The same, from the scratch memory that the op's `scratchPerTask` counts.
  Matrix carve(const Expr &rows, const Expr &columns);
  /// Comes before the first `carve`. `hasFew` says that this is FewRows.
  void startScratch(bool hasFew);

  /// `count` elements as memory holds them, and then zeros.
  Lanes loadStored(const Matrix &m, const Expr &row, const Expr &column,
                   const Expr &count);
  /// These convert from and to the dtype that is computed in.
  Lanes load(const Matrix &m, const Expr &row, const Expr &column,
             std::optional<Expr> count = {});
  void store(const Matrix &m, const Expr &row, const Expr &column, Lanes value,
             std::optional<Expr> count = {});
  /// One element, in every lane.
  Lanes loadOne(const Matrix &m, const Expr &row, const Expr &column);
  void storeOne(const Matrix &m, const Expr &row, const Expr &column,
                Value scalar);
  void prefetch(const Matrix &m, const Expr &row, const Expr &column);

  /// For a tile of so many rows and vectors.
  Microkernel microkernel(int64_t height, int64_t width, bool isUnrolled) {
    return {elements,  instructions, kernel::DotInstruction::multiplyAdd(dtype),
            height,    width,        lanes,
            isUnrolled};
  }

  Lanes wrap(Value value) { return elements.wrap(value); }
  Lanes splat(Value scalar);
  Lanes constant(double number);
  Lanes lowest();
  /// An integer, as a scalar float.
  Value toFloat(const Expr &expr);
  /// Whether each lane's number is below `count`.
  Lanes firstLanes(const Expr &count);
  /// Combines all lanes, and gives the result in each.
  Lanes reduceLanes(Lanes x, function_ref<Lanes(Lanes, Lanes)> combine);
  Lanes apply(Function function, Lanes x);
  /// exp(score - largest), for a score that is not above that.
  Lanes weigh(Lanes score, Lanes largest);
  Lanes scale();
  /// What the mask's stored elements add to a score, or put in its place.
  Lanes biasOf(Lanes stored);
  Lanes masked(Lanes scores, Lanes bias);
  /// For the task's batch, and the variables that there are by now.
  Modifier modifier() { return {elements, op, addresses, *this, batch}; }
  /// What turns a row's sums into its result.
  Lanes normalizer(Lanes sum);

  Builder &b;
  Op op;
  kernel::CpuAttentionAttr schedule;
  DType dtype;
  int64_t lanes, block;
  Expr rows, keys, depth, columns;
  Matrix q, k, v, result, mask;
  /// Which piece of the keys the current task has.
  Expr piece;
  CpuInstructions &instructions;
  ElementEmitter elements;

private:
  Matrix operand(Op::Index which, Op::Axis row, Op::Axis column);
  Matrix dense(Value base, const Expr &width) const;
  Value pointerTo(const Matrix &m, const Expr &row, const Expr &column);
  Values partly(const Expr &count, function_ref<Values(Value)> access);

  Values pointers;
  llvm::DenseMap<Value, Value> addresses;
  Exprs batch;
  Value firstTask, endTask, scratch;
  Expr carved, current;
  int64_t rowsPerTask = 1;
};

/// The op's operands, and then the buffers that its region loads from.
Values buffersInOrder(kernel::AttentionOp op);

/// Each writes its function's body, and returns the number of tasks.
Expr emitManyRows(AttentionTask &task);
Expr emitFewRows(AttentionTask &task);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_ATTENTION_TASK_H
