//===- Registers.h - Keeping a tile's sums in registers ---------*- C++ -*-===//
//
// A tile fills all but a few registers, so LLVM spills as soon as it reorders
// the tile's code. These are empty instructions that stop it.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CPU_REGISTERS_H
#define THUNDERC_CODEGEN_CPU_REGISTERS_H

#include "Loops/Memory.h"

#include "thunderc/Kernel/Machine.h"

namespace thunderc::codegen {

/// Tells LLVM that no vector register survives. It would otherwise keep the
/// constants of the code after a tile in registers.
void freeRegisters(Builder &b);

/// LLVM starts no later load before it has these sums.
void finishSums(Builder &b, ValueRange sums, const Machine &machine);

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_REGISTERS_H
