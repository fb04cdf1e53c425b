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
};
} // namespace

std::unique_ptr<CpuInstructions> codegen::createNeon() {
  return std::make_unique<Neon>();
}
