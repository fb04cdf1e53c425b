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
  /// Null if the table has none of this name.
  static const DotInstruction *find(llvm::StringRef name);
  bool isPacked() const { return termsPerLane > 1; }

  llvm::StringLiteral name;
  DType lhs, rhs, accumulator;
  int64_t termsPerLane;
  /// LLVM's name for what the CPU must have.
  llvm::StringLiteral feature;
  /// If not 0, it adds in 16 bits. The rhs then has to be below 16, and the
  /// sums of at most so many terms.
  int64_t maxNibbleTerms = 0;
};

/// A product takes the first that suits its operands and its CPU.
inline constexpr DotInstruction dotInstructions[] = {
    {"vdpbf16ps", DType::BF16, DType::BF16, DType::F32, 2, "avx512bf16"},
    {"vpdpbusd", DType::I8, DType::U8, DType::I32, 4, "avx512vnni"},
    {"vpdpbusd.vex", DType::I8, DType::U8, DType::I32, 4, "avxvnni"},
    {"vpmaddubsw", DType::I8, DType::U8, DType::I32, 4, "ssse3", 32},
    {"vpdpwssd", DType::I16, DType::I16, DType::I32, 2, "avx512vnni"},
    {"vpdpwssd.vex", DType::I16, DType::I16, DType::I32, 2, "avxvnni"},
    {"vpmaddwd", DType::I16, DType::I16, DType::I32, 2, "ssse3"},
    {"sdot", DType::I8, DType::I8, DType::I32, 4, "dotprod"},
};

inline const DotInstruction *DotInstruction::find(llvm::StringRef name) {
  for (const DotInstruction &dot : dotInstructions)
    if (dot.name == name)
      return &dot;
  return nullptr;
}

} // namespace thunderc::kernel

#endif // THUNDERC_KERNEL_DOTINSTRUCTIONS_H
