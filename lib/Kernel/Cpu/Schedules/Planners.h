//===- Schedules.h - Choosing the loops for a nest --------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULES_SCHEDULES_H
#define THUNDERC_KERNEL_SCHEDULES_SCHEDULES_H

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/Machine.h"

namespace thunderc::kernel {

/// A schedule while it is being decided. ScheduleAttr explains the fields.
struct Plan {
  ScheduleKind kind;
  int64_t axis = -1, lanes = 1, tileAxis = -1, tile = 1, block = 0;
  bool keep = false;
  int64_t prefetch = 0, threads = 0, team = 1;
  bool peel = false;
  int64_t vectors = 1, depth = 0;
  bool pairs = false;
  int64_t rows = 0, columns = 0, stages = 0;
  /// Into how many pieces to cut `cutAxis` first, if more than none.
  int64_t cutAxis = -1, pieces = 0;
};

void setSchedule(NestOp nest, const Plan &plan);
Plan planOf(ScheduleAttr schedule);

/// The best plan, or why no schedule accepts the nest. Every nest that
/// lower-to-kernels makes has one.
llvm::Expected<Plan> choosePlan(const Analysis &nest, const Machine &machine);

// One for each schedule. They decide the numbers for a nest of their shape.
Plan planPointwise(const Analysis &nest, const Machine &machine);
std::optional<Plan> planTranspose(const Analysis &nest, const Machine &machine);
llvm::Expected<Plan> planRow(const Analysis &nest, const Machine &machine,
                             int64_t axis);
llvm::Expected<Plan> planColumn(const Analysis &nest, const Machine &machine,
                                int64_t axis);
llvm::Expected<Plan> planRowColumn(const Analysis &nest, const Machine &machine,
                                   int64_t axis);
std::optional<Plan> planContraction(const Analysis &nest,
                                    const Machine &machine);
Plan planOrdered(const Analysis &nest, const Machine &machine);
llvm::Expected<Plan> planForGpu(const Analysis &nest, const Machine &machine);

/// In a piece of the row and column schedule on a CPU, more rows would make an
/// f32 sum of them inaccurate.
constexpr int64_t mostRowsPerPiece = 256;

/// If vectors along `axis` make the rows so short that a CPU takes a tile of
/// them at a time, the axis of that tile; otherwise -1.
int64_t axisOfRowTile(const Analysis &nest, const Machine &machine,
                      int64_t axis);

/// The axes along which vectors may run.
AxisSet vectorCandidates(const Analysis &nest);
/// Whether all reductions are over the same axes.
bool hasOneReducedSet(const Analysis &nest);
/// If not: the axes of the rows, which have `axis`, if the others are columns.
llvm::Expected<AxisSet> findRowAndColumn(const Analysis &nest, int64_t axis);

/// For a contraction's reduction, the axes of its result that only one operand
/// depends on: rows for the first, columns for the second.
std::pair<AxisSet, AxisSet> freeAxes(const Analysis &nest, ReduceOp dot);

/// Whether the nest touches more than so many bytes, in any call.
inline bool mayExceed(const Analysis &nest, int64_t bytes) {
  AxisSet all = nest.allAxes();
  return bytes != INT64_MAX &&
         nest.footprint() > bytes / (nest.most(all) / nest.count(all));
}

/// The 32-bit elements in a register, or the 64-bit ones if those dominate.
int64_t nativeLanes(const Analysis &nest, const Machine &machine, int64_t axis);
/// The instructions for the whole nest, if vectors run along `axis`, or for -1
/// if it is scalar.
double costAlong(const Analysis &nest, const Machine &machine, int64_t axis);
/// The cheapest of `candidates`, or -1 if there is none.
int64_t bestVectorAxis(const Analysis &nest, const Machine &machine,
                       AxisSet candidates);
/// The lanes of as many registers as it pays to work on at once.
int64_t chooseLanes(const Analysis &nest, const Machine &machine, int64_t axis);
/// From how many positions on the nest takes long enough to be worth waking
/// other threads: 0 if it never does, and 1 if it always does.
int64_t leastWorthThreads(const Analysis &nest, const Machine &machine);
inline bool isWorthThreads(const Analysis &nest, const Machine &machine) {
  return leastWorthThreads(nest, machine) != 0;
}

/// Makes sure that a nest whose reductions are all over `reduced` has work for
/// every thread, by cutting one of those axes. `tasks` is what it has without.
/// Each piece gets at least `leastPerPiece` positions of the reduced axes.
llvm::Error cutForThreads(const Analysis &nest, const Machine &machine,
                          Plan &plan, int64_t tasks, int64_t leastPerPiece);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULES_SCHEDULES_H
