//===- Planners.h - Choosing a CPU's schedules ------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_CPU_SCHEDULES_PLANNERS_H
#define THUNDERC_KERNEL_CPU_SCHEDULES_PLANNERS_H

#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {

/// Along which axis vectors run, and how many elements each has.
struct Vectors {
  int64_t axis, lanes;
};

// Each decides the fields of a schedule, for a nest of its shape. The scheduler
// adds whether threads share the work.
std::optional<Choice> planTranspose(const Analysis &nest, CpuAttr cpu);
llvm::Expected<Choice> planRow(const Analysis &nest, CpuAttr cpu,
                               Vectors vectors);
llvm::Expected<Choice> planColumn(const Analysis &nest, CpuAttr cpu,
                                  Vectors vectors);
llvm::Expected<Choice> planRowColumn(const Analysis &nest, CpuAttr cpu,
                                     Vectors vectors);
Choice planOrdered(const Analysis &nest, CpuAttr cpu);
/// Whether a scan's terms may be combined in another order. That is harmless
/// where the running value has digits to spare.
bool mayReorder(const Analysis &nest, int64_t axis);
/// Also gives the op scratch memory, if it needs some.
void scheduleAttention(AttentionOp op, CpuAttr cpu);

/// If vectors along `axis` make the rows so short that a tile of them is taken
/// at a time, the axis of that tile; otherwise -1.
int64_t axisOfRowTile(const Analysis &nest, CpuAttr cpu, int64_t axis);

/// Whether the nest touches more than so many bytes, in any call.
inline bool mayExceed(const Analysis &nest, int64_t bytes) {
  AxisSet all = nest.allAxes();
  return bytes != INT64_MAX &&
         nest.footprint() > bytes / (nest.maxCount(all) / nest.count(all));
}
inline CacheLevel prefetchIf(bool pays, CacheLevel into) {
  return pays ? into : CacheLevel::None;
}
/// The hardware prefetcher stops at every page. Fetching ahead made an
/// optimiser's step 1.4 times as fast from Zen 5's memory, and light
/// kernels 1.2 times from Zen 2's L3.
inline CacheLevel prefetchForStreams(const Analysis &nest, CpuAttr cpu) {
  return prefetchIf(
      mayExceed(nest, std::min(4 * cpu.getL2Bytes(), cpu.getStreamingBytes())),
      CacheLevel::L1);
}

// Vectors.cpp

/// The 32-bit elements in a register, or the 64-bit ones if those dominate.
int64_t nativeLanes(const Analysis &nest, CpuAttr cpu, int64_t axis);
/// The instructions for the whole nest, if vectors run along `axis`, or for -1
/// if it is scalar.
double costAlong(const Analysis &nest, CpuAttr cpu, int64_t axis);
/// The instructions for the values that do not change along the axis.
double costOutsideVectors(const Analysis &nest, int64_t axis);
/// The cheapest of `candidates`, or -1 if there is none.
int64_t bestVectorAxis(const Analysis &nest, CpuAttr cpu, AxisSet candidates);
/// Whether the chain of dependent instructions is so long that a step needs
/// four independent registers to hide its latency.
bool hasLongChain(const Analysis &nest, int64_t axis);
/// Whether each result goes through a function such as `exp`.
bool hasPolynomial(const Analysis &nest);
/// No schedule has more.
constexpr int64_t maxLanes = 64;
/// The lanes of as many registers as it pays to work on at once.
int64_t chooseLanes(const Analysis &nest, CpuAttr cpu, int64_t axis);

// Threads.cpp

/// Enough tasks for the threads of most machines. Partial results grow with it,
/// so it is not larger.
constexpr int64_t wantedTasks = 64;
/// Gathering a call's threads takes about 2 us, three times as long as starting
/// a kernel on them. It pays from so many instructions, in all shared kernels.
constexpr double minCostForTeam = 40000;

/// The instructions for a nest, as it is scheduled.
double estimateCost(NestOp op, CpuAttr cpu);
/// From how many positions on the nest takes long enough to be worth waking
/// other threads: 0 if it never does, and 1 if it always does.
int64_t chooseParallelFrom(const Analysis &nest, CpuAttr cpu);
inline bool isWorthThreads(const Analysis &nest, CpuAttr cpu) {
  return chooseParallelFrom(nest, cpu) != 0;
}
int64_t chooseTaskSteps(const Analysis &nest);
/// Makes sure that a nest whose reductions are all over the same axes has work
/// for every thread, by cutting one of those. `tasks` is what it has without.
/// Each piece gets at least `minPerPiece` positions of the reduced axes.
llvm::Expected<Choice> cutForThreads(const Analysis &nest, CpuAttr cpu,
                                     Schedule schedule, int64_t tasks,
                                     int64_t minPerPiece);
/// Keeps the nests on the calling thread, if all together are little work.
void dropThreadsIfSmall(ArrayRef<NestOp> nests, CpuAttr cpu);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_CPU_SCHEDULES_PLANNERS_H
