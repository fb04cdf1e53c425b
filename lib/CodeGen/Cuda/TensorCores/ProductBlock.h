//===- ProductBlock.h - One tile of a product -------------------*- C++ -*-===//
//
// A step's 128 bytes of each row go to one of a ring of stages in shared
// memory. The rows of the left factor come first, then those of each right one.
// Chunk c of row r is at place c ^ (r % 8), which keeps eight rows' chunks on
// different banks, and is a layout that Hopper's instruction knows:
//
//   row 0:  0 1 2 3 4 5 6 7
//   row 1:  1 0 3 2 5 4 7 6
//   row 2:  2 3 0 1 6 7 4 5
//
// At the end the sums pass through shared memory too, so that the epilogue has
// vectors of neighbouring columns whichever instruction made them.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CUDA_TENSORCORES_PRODUCTBLOCK_H
#define THUNDERC_CODEGEN_CUDA_TENSORCORES_PRODUCTBLOCK_H

#include "Cuda/CudaKernel.h"
#include "Cuda/Ptx.h"

namespace thunderc::codegen {

class ProductBlock {
public:
  explicit ProductBlock(CudaKernel &k);

  /// Returns the number of blocks.
  Expr emit();

private:
  using Axes = ArrayRef<int64_t>;
  /// A row of a factor, of which this thread copies one chunk in each step.
  struct Line {
    const kernel::Factor *factor;
    Point point;
    Value exists;
    int64_t rowInStage;
  };

  /// Turns a row-major number over some axes into a position along each,
  /// clamped to the last. The innermost axis counts in groups of `unit`.
  Values unflatten(const Point &point, Axes axes, const Expr &place,
                   int64_t unit = 1);
  Point bind(Point point, Axes axes, ValueRange positions, int64_t unit = 1);
  void findLines();
  void copyChunk(const Line &line, const Point &at, Value exists, Lanes to);
  /// `stage` is an offset in bytes.
  void copyStep(Value step, Lanes stage);
  void finish();

  // ProductLoop.cpp
  /// `multiply` gets a stage whose copies are done. It calls its last argument
  /// to start those of the step that is so far `ahead`.
  Values
  walkSteps(int64_t stages, int64_t ahead, int64_t sums, bool isAsync,
            function_ref<void(Lanes, Values &, function_ref<void()>)> multiply);
  void multiplyByWarps();
  void multiplyByWarpGroups();
  /// A warp's sums, for `width` columns, by tiles of 16 x 8.
  void storeSums(ArrayRef<Value> sums, Lanes row, Lanes column, int64_t width);

  CudaKernel &k;
  kernel::GpuTensorCoreAttr schedule;
  Builder &b;
  Ptx ptx;
  kernel::TensorProduct product;
  kernel::WarpGrid grid;
  Lanes shared;
  /// Has the batch bound.
  Point origin;
  Expr firstRow, columnTile, firstStep;
  SmallVector<Line, 0> lines;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_TENSORCORES_PRODUCTBLOCK_H
