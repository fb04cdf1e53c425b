//===- Loops.h - Loops over a nest's axes -----------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_LOOPS_H
#define THUNDERC_CODEGEN_LOOPS_LOOPS_H

#include "Loops/Memory.h"

namespace thunderc::codegen {

/// An axis is walked in *steps*: one position, a vector, or a tile's rows. The
/// steps come in runs, each with its own copy of the loop body: a run ends
/// where a `cat` or `pad` changes sides, and a last, short step is a run too.
class Loops {
public:
  using Visit = function_ref<void(const Point &)>;
  using Carry = function_ref<Values(const Point &, ValueRange)>;

  struct Run {
    Expr firstStep, steps, start, width;
    int64_t lanes;
  };

  /// The schedule's `axis` goes by vectors, and its `tile_axis` by tiles.
  /// Loops are split at conditions only if they `maySplit`.
  Loops(Builder &b, const kernel::Analysis &nest, kernel::Schedule schedule,
        bool maySplit = true);

  Expr stepsOf(int64_t axis) const;
  /// The steps of all these axes, or of one piece if one of them is cut. With
  /// symbolic sizes it is the most there can be, and at most 2^40.
  int64_t countSteps(ArrayRef<int64_t> axes) const;
  /// Numbers the steps of these axes in row-major order.
  Expr slotOf(const Point &point, ArrayRef<int64_t> axes) const;

  /// Nests a loop for each axis, within the point's limits.
  Values loop(const Point &point, ArrayRef<int64_t> axes, ValueRange carried,
              Carry body);
  void loop(const Point &point, ArrayRef<int64_t> axes, Visit body);
  /// A loop over one run, which need not be one of the axis's own.
  Values loop(const Point &point, int64_t axis, const Run &run,
              ValueRange carried, Carry body);
  /// Loops over blocks of at most `size` steps. The body gets the point with
  /// narrower limits, and the axes that it still has to loop over.
  Values blocks(
      const Point &point, ArrayRef<int64_t> axes, int64_t size,
      ValueRange carried,
      function_ref<Values(const Point &, ArrayRef<int64_t>, ValueRange)> body);
  /// How many tasks there are if each has `sizes[k]` steps of `axes[k]`. With
  /// no sizes, each has one step.
  Expr countTasks(ArrayRef<int64_t> axes, ArrayRef<int64_t> sizes = {}) const;
  /// The point, limited to the steps of one of those tasks.
  Point task(Point point, const Expr &number, ArrayRef<int64_t> axes,
             ArrayRef<int64_t> sizes = {});
  /// Sizes that make blocks of at most `steps` steps, inner axes first.
  SmallVector<int64_t> blockSizes(ArrayRef<int64_t> axes, int64_t steps) const;

  /// The point, with the axis bound to one position, counted from its step's.
  Point pick(const Point &point, int64_t axis, const Expr &offset);
  /// A loop over those positions.
  void each(Point point, int64_t axis, Visit body);
  /// The point, with all the positions of the axis's step as a vector.
  Point vectorize(const Point &point, int64_t axis, int64_t lanes);

private:
  void limitToPiece(Point &point);

  Builder &b;
  const kernel::Analysis &nest;
  SmallVector<SmallVector<Run, 2>> runs;
  std::optional<uint64_t> cut;
  unsigned lastBinding = 0;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_LOOPS_H
