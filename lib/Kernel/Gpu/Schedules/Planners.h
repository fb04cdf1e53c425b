//===- Planners.h - Choosing a GPU's schedules ------------------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_GPU_SCHEDULES_PLANNERS_H
#define THUNDERC_KERNEL_GPU_SCHEDULES_PLANNERS_H

#include "Scheduling/Scheduler.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Kernel/Routines.h"
#include "thunderc/Kernel/TensorProduct.h"

namespace thunderc::kernel {

/// The size of most blocks. Any nest that shares a launch can take this many.
constexpr int64_t usualThreads = 256;
/// A thread's sum has no second level, so its length is bounded.
constexpr int64_t maxTermsPerThread = 1024;

// Each decides the fields of a schedule, for a nest of its shape. Neighbouring
// threads take neighbouring vectors along `axis`.
Choice planPointwise(const Analysis &nest, GpuAttr gpu, int64_t axis);
std::optional<Choice> planTranspose(const Analysis &nest, GpuAttr gpu);
Choice planScan(const Analysis &nest, GpuAttr gpu);
Choice planScatter(const Analysis &nest, GpuAttr gpu);
llvm::Expected<Choice> planReduction(const Analysis &nest, GpuAttr gpu,
                                     int64_t axis);
llvm::Expected<Choice> planRowColumn(const Analysis &nest, GpuAttr gpu,
                                     int64_t axis);
/// It may add a nest before the op.
void scheduleAttention(AttentionOp op, GpuAttr gpu);
/// Lengthens the buffer of a sort's order by what Runtime/GpuSort.h puts behind
/// it, unless each row is sorted in one launch. Constants must be folded by
/// now, or the scratch memory could be stored among the weights.
mlir::LogicalResult addSortScratch(CallOp op);

// Vectors.cpp

/// The axis along which most bytes are contiguous.
int64_t coalescedAxis(const Analysis &nest, AxisSet candidates);
/// The most lanes, up to 16 bytes of the narrowest dtype, for which every
/// vector is aligned. With `peel`, it is enough that all are equally far off.
int64_t alignedLanes(const Analysis &nest, int64_t axis, bool peel = false);
/// Threads that meet at a barrier cannot have a short last vector.
int64_t dividingLanes(const Analysis &nest, int64_t axis);
/// How many steps a thread takes at once, to have `bytes` on their way.
int64_t chooseUnroll(const Analysis &nest, int64_t lanes, int64_t bytes);
/// How many positions of the reduced or ordered axes to plan for.
int64_t typicalLength(const Analysis &nest, AxisSet axes);
int64_t powerOfTwoAbove(int64_t value);
/// Whether the nest reads a buffer that it writes.
bool rewritesItsInput(NestOp nest);

// MatrixVector.cpp

/// With more, the arithmetic takes longer than reading the matrix.
constexpr int64_t maxFewRows = 8;
/// If the nest multiplies a matrix by a few vectors, the axes that count those.
/// It then needs neither tensor cores nor cuBLAS.
AxisSet findFewRows(const Analysis &nest, GpuAttr gpu);
/// Whether the choice is for whole rows that are all multiplied by the same
/// vectors.
bool isMatrixVector(const Analysis &nest, const Choice &choice);
/// The largest access of such a nest.
const Access &matrixOf(const Analysis &nest);
/// Suits such a schedule to reading the matrix straight through.
Schedule planMatrixVector(const Analysis &nest, GpuRowAttr row);

// TensorCores.cpp

/// Its factors are ready.
Choice planTensorCores(const TensorProduct &product, GpuAttr gpu);
/// One for each shape of tile.
SmallVector<Schedule> listTensorCoreTiles(const TensorProduct &product,
                                          GpuAttr gpu);
/// For products that share a launch, and so a tile. A symbolic number of rows
/// or columns is taken to be `typical`, if that is given.
SmallVector<GpuTensorCoreAttr> planTogether(ArrayRef<TensorProduct> products,
                                            GpuAttr gpu,
                                            std::optional<int64_t> typical);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_GPU_SCHEDULES_PLANNERS_H
