//===- CudaKernel.h - A kernel as blocks of teams of threads ----*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CUDA_CUDAKERNEL_H
#define THUNDERC_CODEGEN_CUDA_CUDAKERNEL_H

#include "Cuda/Device.h"
#include "Loops/Kernel.h"

namespace thunderc::codegen {

/// Each step of the parallel axes goes to a *team* of threads, which share its
/// row. A team's members are `tile` threads apart, so that neighbouring threads
/// can read neighbouring columns. Teams past the last step read no row and
/// store nothing, but take part in every barrier and shuffle.
class CudaKernel final : public Kernel {
public:
  CudaKernel(Builder &b, ElementEmitter &elements, const kernel::Analysis &nest,
             kernel::ScheduleAttr schedule, Body body, Loops loops,
             Device &device);

  Expr parallel(Axes axes, Axes inner, Loops::Visit visit) override;
  Values walk(const Point &point, Axes row, ValueRange carried,
              Loops::Carry visit) override;
  Expr slotOf(const Point &point, Axes) const override { return point.turn; }
  int64_t countSlots(Axes row) const override;
  Stages::Keeping keeping(Axes row) const override;
  void storeOnce(ArrayRef<kernel::StoreOp> stores, const Point &point) override;

  /// The point at which nothing is bound, with the thread's number in its
  /// block as `thread`. Returns the block's number, which is below `blocks`.
  Expr begin(Point &point, const Expr &blocks);
  /// Runs code only if `a < limit`.
  void ifLess(const Point &point, const Expr &a, const Expr &limit,
              function_ref<void()> run);
  /// An array of vectors in shared memory.
  Value sharedSlot(const Point &point, mlir::Type type, const Expr &slot);

  Device &device;
  mlir::Type indexType;
  Expr thread;
  /// The thread's place in its team.
  Expr member;

private:
  Values sumRow(const Point &point, Axes row,
                ArrayRef<Accumulator> accumulators, SumOver sumOver) override;
  Value sumTeam(const Point &point, const Accumulator &accumulator, Value sum);
  Values walkPeeled(const Point &point, int64_t axis, const Expr &first,
                    int64_t stride, ValueRange carried, Loops::Carry visit);

  /// The team's number, and how many have work.
  Expr team, teams;
};

Expr emitPointwise(CudaKernel &k);
Expr emitTranspose(CudaKernel &k);
Expr emitWarpScan(CudaKernel &k);

/// Writes one pass of a sorting network, in a function `(keys, order, mask)`.
/// Returns the number of blocks.
Expr emitSortPass(Builder &b, const Expr &length, const Expr &total,
                  int64_t threads);
/// The masks of the passes that sort rows of this length.
SmallVector<int64_t> sortPasses(int64_t length);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_CUDAKERNEL_H
