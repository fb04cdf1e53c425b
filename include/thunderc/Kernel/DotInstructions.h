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
  int maxNibbleTerms = 0;
  enum Form : uint8_t {
    Plain,
    /// It adds in 16 bits over each run, so the rhs has to have light runs.
    Runs,
    /// It takes two rows and two words at once, where a tile has those.
    Squares
  } form = Plain;
};

/// A *run* is so many neighbouring terms, from a multiple of that. Its terms go
/// to two sums of 16 bits:
///
///   term   0 1 2 3 4 5 6 7 8 9 ...
///   sum    0 0 1 1 0 0 1 1 0 0
///
/// It is *light* if the codes of one sign in either add up to at most
/// `maxRunSum`. No unsigned bytes can then make those sums overflow.
inline constexpr int64_t runTerms = 16, maxRunSum = INT16_MAX / UINT8_MAX;

/// A product takes the first that suits its operands and its CPU.
inline constexpr DotInstruction dotInstructions[] = {
    {"vdpbf16ps", DType::BF16, DType::BF16, DType::F32, 2, "avx512bf16"},
    {"vpdpbusd.u", DType::U8, DType::I8, DType::I32, 4, "avx512vnni"},
    {"vpdpbusd.u.vex", DType::U8, DType::I8, DType::I32, 4, "avxvnni"},
    {"vpmaddubsw.u", DType::U8, DType::I8, DType::I32, 4, "ssse3", 0,
     DotInstruction::Runs},
    {"vpdpbusd", DType::I8, DType::U8, DType::I32, 4, "avx512vnni"},
    {"vpdpbusd.vex", DType::I8, DType::U8, DType::I32, 4, "avxvnni"},
    {"vpmaddubsw", DType::I8, DType::U8, DType::I32, 4, "ssse3", 32},
    {"vpdpwssd", DType::I16, DType::I16, DType::I32, 2, "avx512vnni"},
    {"vpdpwssd.vex", DType::I16, DType::I16, DType::I32, 2, "avxvnni"},
    {"vpmaddwd", DType::I16, DType::I16, DType::I32, 2, "ssse3"},
    {"smmla", DType::I8, DType::I8, DType::I32, 4, "i8mm", 0,
     DotInstruction::Squares},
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
