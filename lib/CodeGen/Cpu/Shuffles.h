//===- Shuffles.h - Squares of vectors --------------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_SHUFFLES_H
#define THUNDERC_CODEGEN_CPU_SHUFFLES_H

#include "Loops/Loops.h"

namespace thunderc::codegen {

// Both take as many vectors as each has lanes.

/// Transposes the square.
void turn(Builder &b, Values &rows);
/// Lane k is the sum of the floats in row k.
Value sumEach(Builder &b, Values rows);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_SHUFFLES_H
