//===- Kernel.h - What a schedule's code is written with --------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_LOOPS_KERNEL_H
#define THUNDERC_CODEGEN_LOOPS_KERNEL_H

#include "Loops/Body.h"
#include "Loops/Loops.h"
#include "Loops/Stages.h"

namespace thunderc::codegen {

class Accumulator;

/// A kernel's function, while it is written. A target says who does which part
/// of the work: on a CPU a thread has whole rows, on a GPU a team shares one.
class Kernel {
public:
  using Axes = ArrayRef<int64_t>;

  Kernel(Builder &b, ElementEmitter &elements, const kernel::Analysis &nest,
         kernel::Schedule schedule, Body body, Loops loops)
      : b(b), elements(elements), nest(nest), schedule(schedule),
        body(std::move(body)), loops(std::move(loops)) {}
  virtual ~Kernel() = default;

  /// Visits this thread's share of the positions of `axes`. The work for each
  /// is a loop over `inner`. Returns the number of tasks, or of blocks.
  virtual Expr parallel(Axes axes, Axes inner, Loops::Visit visit) = 0;
  /// Visits this thread's share of a row.
  virtual Values walk(const Point &point, Axes row, ValueRange carried,
                      Loops::Carry visit) = 0;
  /// Numbers the steps of that walk.
  virtual Expr slotOf(const Point &point, Axes row) const = 0;
  virtual int64_t countSlots(Axes row) const = 0;
  virtual Stages::Keeping keeping(Axes row) const = 0;

  /// Runs reductions in registers over a row, and finishes them. In the loop,
  /// `before` and `after` are called around the accumulation.
  void accumulate(const Point &point, Axes row,
                  ArrayRef<Accumulator> accumulators,
                  Loops::Visit before = nullptr, Loops::Visit after = nullptr);
  /// The same, but gives each lane's sum, over this thread's share of `axes`.
  Values sumLanes(const Point &point, Axes axes,
                  ArrayRef<Accumulator> accumulators, Loops::Visit before,
                  Loops::Visit after);
  /// Stores what a row has just one of.
  virtual void storeOnce(ArrayRef<kernel::StoreOp> stores, const Point &point) {
    body.store(stores, point);
  }

  /// If the schedule prefetches, starts to fetch what the chosen accesses touch
  /// `distance` positions further along an axis.
  virtual void prefetch(const Point &point, int64_t axis, int64_t distance,
                        function_ref<bool(const kernel::Access &)> chosen);
  /// The same for the loads that never repeat, further along the vectors.
  void prefetchAhead(const Point &point);
  /// The axes that are not in `axes`.
  SmallVector<int64_t> otherThan(kernel::AxisSet axes) const {
    return kernel::listOf(nest.allAxes() & ~axes);
  }

  Builder &b;
  ElementEmitter &elements;
  const kernel::Analysis &nest;
  kernel::Schedule schedule;
  Body body;
  Loops loops;

protected:
  using SumOver = function_ref<Values(const Point &, Axes)>;
  /// The whole row's sums, given a way to sum this thread's share of some axes.
  virtual Values sumRow(const Point &point, Axes row,
                        ArrayRef<Accumulator> accumulators,
                        SumOver sumOver) = 0;
};

// The schedules that every target has in the same shape. Each writes the loops,
// and returns what `parallel` does.
Expr emitRow(Kernel &k);
Expr emitRowColumn(Kernel &k);
Expr emitScan(Kernel &k);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_LOOPS_KERNEL_H
