//===- CpuKernel.h - A kernel as a range of tasks ---------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_CPUKERNEL_H
#define THUNDERC_CODEGEN_CPU_CPUKERNEL_H

#include "Cpu/CpuInstructions.h"
#include "Loops/Kernel.h"

namespace thunderc::codegen {

/// A function `(buffers, firstTask, endTask)`.
class CpuKernel final : public Kernel {
public:
  CpuKernel(CpuInstructions &instructions, auto &&...base)
      : Kernel(std::forward<decltype(base)>(base)...),
        instructions(instructions),
        cpuSchedule(cast<kernel::CpuSchedule>(schedule)) {}

  /// Loops over the tasks that the function was called for, and returns how
  /// many there are. Each has `sizes[k]` steps of `axes[k]`, as its limits.
  Expr tasks(Axes axes, ArrayRef<int64_t> sizes, Loops::Visit visit);

  Expr parallel(Axes axes, Axes inner, Loops::Visit visit) override;
  Values walk(const Point &point, Axes row, ValueRange carried,
              Loops::Carry visit) override {
    return loops.loop(point, row, carried, visit);
  }
  Expr slotOf(const Point &point, Axes row) const override {
    return loops.slotOf(point, row);
  }
  int64_t countSlots(Axes row) const override { return loops.countSteps(row); }
  Stages::Keeping keeping(Axes row) const override;

  /// Fetches the rows of large tables that are gathered a few steps later.
  void prefetchGathers(const Point &point);

  CpuInstructions &instructions;
  kernel::CpuSchedule cpuSchedule;

private:
  Values sumRow(const Point &point, Axes row,
                ArrayRef<Accumulator> accumulators, SumOver sumOver) override;
};

Expr emitPointwise(CpuKernel &k);
Expr emitTranspose(CpuKernel &k);
Expr emitShortRows(CpuKernel &k);
Expr emitScatter(CpuKernel &k);
Expr emitBlockedColumn(CpuKernel &k);
Expr emitContraction(CpuKernel &k);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_CPUKERNEL_H
