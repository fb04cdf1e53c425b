//===- InstructionSet.h - What a target can do ------------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_ELEMENT_INSTRUCTIONSET_H
#define THUNDERC_CODEGEN_ELEMENT_INSTRUCTIONSET_H

#include "Element/Vectors.h"

namespace thunderc {

/// All that shared code may know about its target. `Cpu/X86.cpp`,
/// `Cpu/Neon.cpp` and `Cuda/Device.cpp` implement it.
class InstructionSet {
public:
  /// Which accesses are fast under a mask.
  enum class Masks : uint8_t { None, LoadsOfWords, All };

  struct Features {
    bool fma = false;
    /// Whether there are instructions that convert between f16 and f32.
    bool f16 = false;
    /// And between bf16 and f32.
    bool bf16 = false;
    /// Whether one instruction gives an f32 maximum that passes on NaN.
    bool extrema = false;
    /// Whether the library's exponentials are inlined, and rest on an
    /// instruction.
    bool exponentials = false;
    /// Whether vectors of 64-bit integers convert to floats and back.
    bool wideCasts = false;
    /// Whether LLVM keeps the range test around a 64-bit shift.
    bool wideShifts = true;
    /// Whether f64, and a branch around the code for rare lanes, are cheap.
    bool fastF64 = true, fastBranches = true;
    /// Whether arithmetic passes on the bits of a NaN.
    bool nanPayloads = true;
    /// Whether a gather is best left to LLVM.
    bool gathers = false;
    Masks masks = Masks::None;
    /// The lanes that `permute` takes, or 0 if there is no such instruction.
    int64_t permutedLanes = 0;
  };

  /// Operations on f32 that are worth using only as single instructions.
  class Shortcuts {
  public:
    virtual ~Shortcuts() = default;

    /// x * 2^n for a whole number n.
    virtual mlir::Value scale(Builder &b, mlir::Value x, mlir::Value n) = 0;
    /// floor(log2(|x|)).
    virtual mlir::Value exponent(Builder &b, mlir::Value x) = 0;
    /// x scaled by a power of two into [3/4, 3/2). Zeros and infinity give 1,
    /// and negative numbers NaN.
    virtual mlir::Value significand(Builder &b, mlir::Value x) = 0;
    /// The entry that the low four bits of an i32 index pick.
    virtual mlir::Value lookUp(Builder &b, const float (&table)[16],
                               mlir::Value index) = 0;
  };

  virtual ~InstructionSet() = default;

  /// Null if the target has none.
  virtual Shortcuts *shortcuts() { return nullptr; }
  /// f32 to i32, if one instruction gives the smallest for what does not fit.
  virtual mlir::Value truncate(Builder &, mlir::Value) { return nullptr; }
  /// Lane k gets the f32 in lane `indices[k]` of `source`.
  virtual mlir::Value permute(Builder &, mlir::Value source,
                              mlir::Value indices) {
    llvm_unreachable("permutedLanes is 0");
  }
  /// Applies a function of <math.h> to each lane of f32 or f64 operands. The
  /// name is that of its version for doubles.
  virtual mlir::Value call(Builder &b, llvm::StringRef name,
                           mlir::ValueRange operands) = 0;

  Features features;
};

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_INSTRUCTIONSET_H
