//===- Element.h - What each function does to an element --------*- C++ -*-===//
//
// Values are scalars or vectors of any power-of-two length, and never complex.
// No operation traps or gives poison, whatever its lanes hold.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_ELEMENT_H
#define THUNDERC_CODEGEN_ELEMENT_H

#include "thunderc/Prims/Function.h"

#include "mlir/IR/Builders.h"

namespace thunderc {

/// What a target supplies: its C math library, and the instructions that
/// shorten the inlined functions.
class MathLibrary {
public:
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
    bool wideCasts = true;
    /// There, f64 and a branch on rare lanes are cheap, and arithmetic passes
    /// on a NaN's bits.
    bool isCpu = false;
  };

  /// Operations on f32 that are worth using only as single instructions.
  class Shortcuts {
  public:
    virtual ~Shortcuts() = default;

    /// x * 2^n for a whole number n.
    virtual mlir::Value scale(mlir::ImplicitLocOpBuilder &builder,
                              mlir::Value x, mlir::Value n) = 0;
    /// floor(log2(|x|)).
    virtual mlir::Value exponent(mlir::ImplicitLocOpBuilder &builder,
                                 mlir::Value x) = 0;
    /// x scaled by a power of two into [3/4, 3/2). Zeros and infinity give 1,
    /// and negative numbers NaN.
    virtual mlir::Value significand(mlir::ImplicitLocOpBuilder &builder,
                                    mlir::Value x) = 0;
    /// The entry that the low four bits of an i32 index pick.
    virtual mlir::Value lookUp(mlir::ImplicitLocOpBuilder &builder,
                               const float (&table)[16], mlir::Value index) = 0;
  };

  virtual ~MathLibrary() = default;

  virtual Features features() const = 0;
  /// Null if the target has none.
  virtual Shortcuts *shortcuts() { return nullptr; }
  /// f32 to i32, if one instruction gives the smallest for what does not fit.
  virtual mlir::Value truncate(mlir::ImplicitLocOpBuilder &, mlir::Value) {
    return nullptr;
  }
  /// Applies a function of <math.h> to each lane of f32 or f64 operands. The
  /// name is that of its version for doubles.
  virtual mlir::Value call(mlir::ImplicitLocOpBuilder &builder,
                           llvm::StringRef name, mlir::ValueRange operands) = 0;
};

/// What the code around an operation shows, and allows cheaper code for.
struct Hints {
  /// The operand is never above zero.
  bool isNotPositive = false;
  /// The first operand is a whole number from 0 to 255.
  bool isByte = false;
  /// The result is only added to 1, so its error need be small only beside 1.
  bool isAddedToOne = false;
  /// A NaN in the result is one that bf16 holds, so rounding cannot lose it.
  bool hasShortNans = false;
};

/// Emits eager PyTorch's arithmetic in the arith, math, vector and scf
/// dialects.
class ElementEmitter {
public:
  ElementEmitter(mlir::ImplicitLocOpBuilder &builder, MathLibrary &library)
      : builder(builder), library(library) {}

  /// The scalar type in registers: i1 for bool, and for the 16-bit floats an
  /// f32 that always holds one of their values.
  mlir::Type registerType(DType dtype);
  /// The scalar type in memory: i8 for bool, i16 for the 16-bit floats.
  mlir::Type storageType(DType dtype);
  mlir::Value fromStorage(mlir::Value stored, DType dtype);
  mlir::Value toStorage(mlir::Value value, DType dtype);

  /// `value` is an i64 or f64 attribute that is exact in `dtype`. The result
  /// has as many lanes as `shapedLike`.
  mlir::Value constant(mlir::Attribute value, DType dtype,
                       mlir::Type shapedLike);
  /// The operands have the same number of lanes.
  mlir::Value apply(Function function, DType operandType,
                    mlir::ValueRange operands, Hints hints = {});
  /// The same for a step of a reduction, in which either zero may win a tie.
  mlir::Value combine(Function function, DType dtype, mlir::Value a,
                      mlir::Value b);
  /// Eager's cast. A float that no integer can hold gives what it does on x86.
  mlir::Value convert(mlir::Value value, DType from, DType to,
                      Hints hints = {});
  /// The dtypes have the same size.
  mlir::Value bitcast(mlir::Value value, DType from, DType to);

private:
  mlir::ImplicitLocOpBuilder &builder;
  MathLibrary &library;
};

} // namespace thunderc

#endif // THUNDERC_CODEGEN_ELEMENT_H
