//===- Function.cpp - The elementwise prims -------------------------------===//

#include "thunderc/Prims/Function.h"

#include "llvm/ADT/STLExtras.h"

using namespace thunderc;

static constexpr FunctionInfo functions[] = {
#define FUNCTION(ENUMERATOR, NAME, ARITY, ACCEPTS, RESULT, COST)               \
  {NAME, ARITY, ACCEPTS, FunctionInfo::Result::RESULT, COST},
#include "thunderc/Prims/Functions.def"
};

const FunctionInfo &thunderc::info(Function function) {
  return functions[llvm::to_underlying(function)];
}

std::optional<Function> thunderc::parseFunction(llvm::StringRef name) {
  for (auto [index, function] : llvm::enumerate(functions))
    if (name == function.name)
      return static_cast<Function>(index);
  return std::nullopt;
}

DType thunderc::resultType(Function function, DType operands) {
  switch (info(function).result) {
  case FunctionInfo::Result::Same:
    return operands;
  case FunctionInfo::Result::Bool:
    return DType::Bool;
  case FunctionInfo::Result::Real:
    return realType(operands);
  case FunctionInfo::Result::Complex:
    return operands == DType::F64 ? DType::C128 : DType::C64;
  }
  llvm_unreachable("covered switch");
}
