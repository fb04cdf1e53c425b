//===- CudaKernel.h - A kernel as blocks of teams of threads ----*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CUDA_CUDAKERNEL_H
#define THUNDERC_CODEGEN_CUDA_CUDAKERNEL_H

#include "Cuda/Device.h"
#include "Loops/Kernel.h"

namespace thunderc::codegen {

/// Each step of the parallel axes goes to a *team* of threads, which share its
/// row. A team's members are `team_stride` apart, so that neighbouring threads
/// can read neighbouring columns.
///
/// Memory is slow to answer, so a thread takes `unroll` steps at once, with all
/// their loads first. A branch would hold those back. So teams and steps past
/// the end repeat the last one, unless its stores must not be repeated.
class CudaKernel final : public Kernel {
public:
  /// `block` is an i32: this block's number among those of the nest.
  CudaKernel(Builder &b, ElementEmitter &elements, const kernel::Analysis &nest,
             kernel::Schedule schedule, Body body, Loops loops, Device &device,
             Value block);

  Expr parallel(Axes axes, Axes inner, Loops::Visit visit) override;
  Values walk(const Point &point, Axes row, ValueRange carried,
              Loops::Carry visit) override;
  Expr slotOf(const Point &point, Axes) const override { return point.copy; }
  int64_t countSlots(Axes row) const override;
  Stages::Keeping keeping(Axes row) const override;
  void storeOnce(ArrayRef<kernel::StoreOp> stores, const Point &point) override;
  /// A GPU hides latency with its other threads.
  void prefetch(const Point &, int64_t, int64_t,
                function_ref<bool(const kernel::Access &)>) override {}

  /// The point at which nothing is bound, with the thread's number in its
  /// block as `thread`. Returns the block's number, which is below `blocks`.
  Expr begin(Point &point, const Expr &blocks);
  /// Runs stores that are needed only if `a < limit`, and the same otherwise.
  void storeIfLess(const Point &point, const Expr &a, const Expr &limit,
                   function_ref<void()> store);
  /// The point at one of the steps of some axes, or at their last.
  Point atStep(Point point, const Expr &step, Axes axes);
  /// Starts every load that is known at these points.
  void loadAt(ArrayRef<Point> points);

  /// The address of a slot of so many bytes, in an array in shared memory.
  Value sharedSlot(const Point &point, int64_t bytes, const Expr &slot);
  /// For a team of several warps, each with one value. `use` gets a function
  /// that reads the value of the team's k-th warp.
  void shareAmongWarps(const Point &point, Value value, DType dtype,
                       function_ref<void(function_ref<Value(Expr)>)> use);

  /// The same as Kernel's, with a GPU's fields.
  kernel::GpuSchedule schedule;
  Device &device;
  mlir::Type indexType;
  Expr thread;
  /// The thread's place in its team.
  Expr member;
  /// Positive in a team that is past the end.
  Expr idle;
  /// Whether storing the same step twice does no harm.
  bool mayRepeat;

private:
  using Bind = function_ref<Point(const Point &, const Expr &step)>;
  /// Which of a row's steps this thread takes.
  struct Share {
    Expr first;
    Expr stride;
    Expr steps;
  };

  Values sumRow(const Point &point, Axes row,
                ArrayRef<Accumulator> accumulators, SumOver sumOver) override;
  Value sumTeam(const Point &point, const Accumulator &accumulator, Value sum);
  /// Emits `unroll` steps as straight code, with their loads first. `isInside`
  /// promises that no step is past the end.
  Values walkUnrolled(const Point &point, const Share &share, int64_t unroll,
                      bool isInside, Bind bind, ValueRange carried,
                      Loops::Carry visit);
  Values walkShare(const Point &point, const Share &share, int64_t unroll,
                   Bind bind, ValueRange carried, Loops::Carry visit);
  Values walkPeeled(const Point &point, int64_t axis, Share share,
                    ValueRange carried, Loops::Carry visit);

  Value blockIndex;
  bool walksBackwards = false;
};

Expr emitPointwise(CudaKernel &k);
Expr emitTranspose(CudaKernel &k);
Expr emitTensorCores(CudaKernel &k);
Expr emitTeamScan(CudaKernel &k);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_CUDAKERNEL_H
