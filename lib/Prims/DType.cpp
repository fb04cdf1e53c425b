//===- DType.cpp - PyTorch's element types --------------------------------===//

#include "thunderc/Prims/DType.h"
#include "thunderc/thunderc.h"

#include "llvm/ADT/STLExtras.h"

using namespace thunderc;

static constexpr DTypeInfo dtypes[] = {
    {"b8", "bool", Bools, 1, false},
    {"u8", "uint8", Integers, 1, false},
    {"u16", "uint16", Integers, 2, false},
    {"u32", "uint32", Integers, 4, false},
    {"u64", "uint64", Integers, 8, false},
    {"i8", "int8", Integers, 1, true},
    {"i16", "int16", Integers, 2, true},
    {"i32", "int32", Integers, 4, true},
    {"i64", "int64", Integers, 8, true},
    {"f16", "float16", Floats, 2, true},
    {"bf16", "bfloat16", Floats, 2, true},
    {"f32", "float32", Floats, 4, true},
    {"f64", "float64", Floats, 8, true},
    {"c64", "complex64", Complexes, 8, true},
    {"c128", "complex128", Complexes, 16, true},
    {"f8e4m3fn", "float8_e4m3fn", Floats, 1, true},
    {"f8e5m2", "float8_e5m2", Floats, 1, true},
};

const DTypeInfo &thunderc::info(DType dtype) {
  return dtypes[llvm::to_underlying(dtype)];
}

std::optional<DType> thunderc::parseDType(llvm::StringRef name) {
  for (auto [index, dtype] : llvm::enumerate(dtypes))
    if (name == dtype.name || name == dtype.torchName)
      return static_cast<DType>(index);
  return std::nullopt;
}

thunderc_dtype thunderc::describeDType(DType dtype) {
  uint8_t code =
      info(dtype).isSigned ? THUNDERC_DTYPE_INT : THUNDERC_DTYPE_UINT;
  if (is(dtype, Bools))
    code = THUNDERC_DTYPE_BOOL;
  else if (is(dtype, Complexes))
    code = THUNDERC_DTYPE_COMPLEX;
  else if (isFloat8(dtype))
    code = dtype == DType::F8E5M2 ? THUNDERC_DTYPE_FLOAT8_E5M2
                                  : THUNDERC_DTYPE_FLOAT8_E4M3FN;
  else if (is(dtype, Floats))
    code = dtype == DType::BF16 ? THUNDERC_DTYPE_BFLOAT : THUNDERC_DTYPE_FLOAT;
  return {code, static_cast<uint8_t>(info(dtype).bytes * 8), 1};
}
