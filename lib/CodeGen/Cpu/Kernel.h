//===- Kernel.h - What the CPU's schedules work with ------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_KERNEL_H
#define THUNDERC_CODEGEN_CPU_KERNEL_H

#include "Cpu/Body.h"
#include "Cpu/Loops.h"

namespace thunderc::cpu {

/// A function `(buffers, firstTask, endTask)` that is being written.
struct Kernel {
  Builder &b;
  ElementEmitter &elements;
  const kernel::Analysis &nest;
  kernel::ScheduleAttr schedule;
  Body body;
  Loops loops;

  /// Shares the positions of `axes` out as tasks, and loops over them. The work
  /// for each is a loop over `inner`. Returns the number of tasks.
  Expr parallel(ArrayRef<int64_t> axes, ArrayRef<int64_t> inner,
                Loops::Visit visit);
  /// If the schedule prefetches, starts to fetch what the chosen accesses touch
  /// `distance` positions further along an axis.
  void prefetch(const Point &point, int64_t axis, int64_t distance,
                function_ref<bool(const kernel::Access &)> chosen);
  /// The axes that are not in `axes`.
  SmallVector<int64_t> otherThan(kernel::AxisSet axes) const {
    return kernel::listOf(nest.allAxes() & ~axes);
  }
};

// One for each schedule. They write the loops and return the number of tasks.
Expr emitPointwise(Kernel &k);
Expr emitTranspose(Kernel &k);
Expr emitRow(Kernel &k);
Expr emitColumn(Kernel &k);
Expr emitRowColumn(Kernel &k);
Expr emitContraction(Kernel &k);
Expr emitScan(Kernel &k);

} // namespace thunderc::cpu

#endif // THUNDERC_CODEGEN_CPU_KERNEL_H
