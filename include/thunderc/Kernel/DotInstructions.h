//===- DotInstructions.h - What a microkernel multiplies with ---*- C++ -*-===//

#ifndef THUNDERC_KERNEL_DOTINSTRUCTIONS_H
#define THUNDERC_KERNEL_DOTINSTRUCTIONS_H

#include "thunderc/Prims/DType.h"

namespace thunderc::kernel {

/// A CPU's instruction that adds `termsPerLane` products to each lane of a
/// vector of sums. A lane of either operand packs that many neighbouring terms,
/// the first in its lowest bits:
///
///   lhs   | a0 a1 | a0 a1 |      one row's terms, broadcast
///   rhs   | b0 b1 | c0 c1 |      the terms of columns b and c
///   sums  |  +=   |  +=   |      a1 * b1 + a0 * b0,  a1 * c1 + a0 * c0
struct DotInstruction {
  /// The plain multiply-add, which has no name and which every CPU has.
  static constexpr DotInstruction multiplyAdd(DType dtype) {
    return {"", dtype, dtype, dtype, 1, ""};
  }
  bool isPacked() const { return termsPerLane > 1; }

  llvm::StringLiteral name;
  DType lhs, rhs, accumulator;
  int64_t termsPerLane;
  /// LLVM's name for what the CPU must have.
  llvm::StringLiteral feature;
};

/// A product takes the first that suits its operands and its CPU.
inline constexpr DotInstruction dotInstructions[] = {
    {"vdpbf16ps", DType::BF16, DType::BF16, DType::F32, 2, "avx512bf16"},
};

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_DOTINSTRUCTIONS_H
