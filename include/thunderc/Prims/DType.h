//===- DType.h - PyTorch's element types ------------------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_DTYPE_H
#define THUNDERC_PRIMS_DTYPE_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

struct thunderc_dtype;

namespace thunderc {

enum class DType : uint8_t {
  Bool,
  U8,
  U16,
  U32,
  U64,
  I8,
  I16,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F64,
  C64,
  C128,
  /// These are only stored, moved and converted.
  F8E4M3,
  F8E5M2,
};

/// A set of kinds of dtype. Single kinds are in PyTorch's order of promotion.
enum DTypeKinds : uint8_t {
  Bools = 1,
  Integers = 2,
  Floats = 4,
  Complexes = 8,
  Bits = Bools | Integers,
  Reals = Integers | Floats,
  Inexact = Floats | Complexes,
  Ordered = Bools | Reals,
  Numbers = Reals | Complexes,
  AnyKind = Bools | Numbers,
};

struct DTypeInfo {
  /// As the IR spells it: `f32`.
  llvm::StringLiteral name;
  /// As PyTorch spells it, less `torch.`: `float32`.
  llvm::StringLiteral torchName;
  DTypeKinds kind;
  unsigned bytes;
  bool isSigned;
};

const DTypeInfo &info(DType dtype);
/// Accepts either name in DTypeInfo.
std::optional<DType> parseDType(llvm::StringRef name);
/// As the C interface has it.
thunderc_dtype describeDType(DType dtype);

inline bool is(DType dtype, DTypeKinds kinds) {
  return (info(dtype).kind & kinds) != 0;
}
inline bool isHalf(DType dtype) {
  return dtype == DType::F16 || dtype == DType::BF16;
}
inline bool isFloat8(DType dtype) { return dtype >= DType::F8E4M3; }
/// What arithmetic is done in: f32 for the narrower floats.
inline DType computeType(DType dtype) {
  return isHalf(dtype) || isFloat8(dtype) ? DType::F32 : dtype;
}
/// The dtype of a complex number's parts; any other dtype is its own.
inline DType realType(DType dtype) {
  if (!is(dtype, Complexes))
    return dtype;
  return dtype == DType::C64 ? DType::F32 : DType::F64;
}

} // namespace thunderc

#endif // THUNDERC_PRIMS_DTYPE_H
