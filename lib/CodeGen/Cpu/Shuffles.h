//===- Shuffles.h - Squares of vectors --------------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_SHUFFLES_H
#define THUNDERC_CODEGEN_CPU_SHUFFLES_H

#include "Loops/Control.h"

namespace thunderc::codegen {

// Both take as many vectors as each has lanes.

/// Transposes the square.
void transpose(Builder &b, Values &rows);
/// Lane k combines all the lanes of row k.
Value foldEach(Builder &b, Values rows,
               function_ref<Value(Value, Value)> combine);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_SHUFFLES_H
