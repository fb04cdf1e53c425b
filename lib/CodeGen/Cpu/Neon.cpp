//===- Neon.cpp - Arm's Advanced SIMD -------------------------------------===//

#include "Cpu/CpuInstructions.h"

using namespace thunderc;
using namespace thunderc::codegen;

namespace {
/// It uses no libmvec, which glibc has had for aarch64 only since 2.38.
struct Neon final : CpuInstructions {
  Neon() {
    features = {.fma = true, .f16 = true, .wideCasts = true};
    registerPrefix = "v";
    registerConstraint = "w";
  }
  mlir::Value emitDot(Builder &b, llvm::StringRef name, mlir::Value lhs,
                      mlir::Value rhs, mlir::Value sums) override {
    // What does not make up a square is left to sdot.
    if (name != "sdot" && name != "smmla")
      return nullptr;
    return intrinsic(b, "llvm.aarch64.neon.sdot",
                     {sums, reinterpret(b, rhs, b.getI8Type()),
                      reinterpret(b, lhs, b.getI8Type())});
  }
  mlir::Value multiplySquares(Builder &b, mlir::Value lhs, mlir::Value rhs,
                              mlir::Value sums) override {
    return intrinsic(b, "llvm.aarch64.neon.smmla",
                     {sums, reinterpret(b, lhs, b.getI8Type()),
                      reinterpret(b, rhs, b.getI8Type())});
  }
};
} // namespace

std::unique_ptr<CpuInstructions> codegen::createNeon() {
  return std::make_unique<Neon>();
}
