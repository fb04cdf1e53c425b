//===- Scheduler.h - What shared passes ask of a target ---------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULING_SCHEDULER_H
#define THUNDERC_KERNEL_SCHEDULING_SCHEDULER_H

#include "thunderc/Kernel/Analysis.h"
#include "thunderc/Kernel/DotInstructions.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc::kernel {

/// A reduction that has to be cut into pieces before it is scheduled.
struct Cut {
  int64_t axis;
  Expr pieces;
  /// The axis to keep innermost among the partial results, if any.
  int64_t innerAxis = -1;
};

struct Choice {
  Schedule schedule;
  std::optional<Cut> cut = std::nullopt;
};

/// A nest, and the schedule that it would get.
struct Planned {
  const Analysis &nest;
  Schedule schedule;
};

/// How a target wants its data, before there are schedules.
struct TargetTraits {
  /// The bytes to which a vector's address has to be aligned.
  int64_t vectorAlignment = 1;
  /// Whether bandwidth is so scarce that values are stored only when narrow.
  bool storesNarrow = false;
  /// A factor that up to so many rows multiply is computed inside the product.
  int64_t maxRowsForInlinedFactor = 0;
  /// Whether stores in order are slower than comparing all pairs of their
  /// targets.
  bool hasSlowOrderedStores = false;
  /// Whether rows that lie far apart evict each other from a cache.
  bool hasCacheConflicts = false;
  /// Which products may be `relaxed`: those called on bf16, or those in f32.
  bool relaxesBf16 = false, tf32Products = false, tf32Convolutions = false;
  /// The instructions that multiply integers in words, the fastest first.
  SmallVector<const DotInstruction *> integerDots = {};
};

/// Makes every decision that depends on the target. It only decides: the passes
/// record its answers in the IR.
class Scheduler {
public:
  /// For the target of the module that holds `op`.
  static std::unique_ptr<Scheduler> of(Operation *op);
  virtual ~Scheduler() = default;

  /// The best schedule, or why none accepts the nest. Every nest that
  /// lower-to-kernels makes has one.
  llvm::Expected<Choice> choose(const Analysis &nest) const;
  /// The distinct schedules that suit the nest as it is, the best first.
  SmallVector<Schedule> candidates(const Analysis &nest) const;

  /// Says why, if two nests are faster apart than as `merged`.
  virtual llvm::Error checkMerge(Planned merged, Planned first,
                                 Planned second) const = 0;
  /// Schedules a step that is not a nest. That may add buffers and nests.
  virtual mlir::LogicalResult scheduleStep(KernelStep step) const = 0;
  /// Decides what depends on all of a function's schedules, of which those of
  /// `chosen` are still open to change. Requires the alignments that they rely
  /// on.
  virtual void finish(mlir::func::FuncOp function,
                      ArrayRef<NestOp> chosen) const = 0;

  const TargetTraits traits;

protected:
  explicit Scheduler(TargetTraits traits) : traits(std::move(traits)) {}

  virtual llvm::Expected<Choice> plan(const Analysis &nest) const = 0;
  /// Adds other plans. They may repeat, or not suit the nest.
  virtual void
  planOthers(const Analysis &nest,
             function_ref<void(llvm::Expected<Choice>)> add) const = 0;
};

std::unique_ptr<Scheduler> createScheduler(CpuAttr cpu);
std::unique_ptr<Scheduler> createScheduler(GpuAttr gpu);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULING_SCHEDULER_H
