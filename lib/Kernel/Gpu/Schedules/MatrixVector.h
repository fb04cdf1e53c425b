//===- MatrixVector.h - GPU products that wait for their matrix -*- C++ -*-===//

#ifndef THUNDERC_KERNEL_SCHEDULES_MATRIXVECTOR_H
#define THUNDERC_KERNEL_SCHEDULES_MATRIXVECTOR_H

#include "Cpu/Schedules/Planners.h"

namespace thunderc::kernel {

/// With more, the arithmetic takes longer than reading the matrix.
constexpr int64_t mostFewRows = 8;

/// If the nest multiplies a matrix by a few vectors, the axes that count those.
/// It then needs neither tensor cores nor cuBLAS.
AxisSet findFewRows(const Analysis &nest, const Machine &machine);

/// Whether the plan is for rows that are all multiplied by the same vectors.
bool isMatrixVector(const Analysis &nest, const Plan &plan);
/// The largest access of such a nest.
const Access &matrixOf(const Analysis &nest);
/// Suits such a plan to streaming the matrix.
void planMatrixVector(const Analysis &nest, Plan &plan);

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_SCHEDULES_MATRIXVECTOR_H
