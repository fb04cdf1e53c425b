//===- Function.h - The elementwise prims -----------------------*- C++ -*-===//

#ifndef THUNDERC_PRIMS_FUNCTION_H
#define THUNDERC_PRIMS_FUNCTION_H

#include "thunderc/Prims/DType.h"

namespace thunderc {

/// What prims.elementwise and kernel.apply compute.
enum class Function : uint8_t {
#define FUNCTION(ENUMERATOR, ...) ENUMERATOR,
#include "thunderc/Prims/Functions.def"
};

struct FunctionInfo {
  enum class Result : uint8_t { Same, Bool, Real, Complex };

  llvm::StringLiteral name;
  unsigned arity;
  DTypeKinds accepts;
  Result result;
  unsigned cost;
};

const FunctionInfo &info(Function function);
std::optional<Function> parseFunction(llvm::StringRef name);
DType resultType(Function function, DType operands);

} // namespace thunderc

#endif // THUNDERC_PRIMS_FUNCTION_H
