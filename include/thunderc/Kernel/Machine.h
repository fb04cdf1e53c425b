//===- Machine.h - What schedules know about the target ---------*- C++ -*-===//

#ifndef THUNDERC_KERNEL_MACHINE_H
#define THUNDERC_KERNEL_MACHINE_H

#include <cstdint>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace thunderc {

/// Every threshold in fusion, scheduling and code generation follows from
/// these. The defaults describe an AVX-512 server core.
struct Machine {
  /// 16 for SSE4.2, 32 for AVX2 with FMA and F16C, 64 for AVX-512 F/BW/DQ/VL.
  unsigned vectorBytes = 64;
  unsigned vectorRegisters = 32;
  bool hasFma = true;
  /// Whether an instruction adds two bf16 products to each lane of f32, as fast
  /// as a multiply-add.
  bool hasBf16Pairs = false;
  /// The caches of one core.
  int64_t l1Bytes = 48 << 10;
  int64_t l2Bytes = 1 << 20;
  /// How much data a kernel can touch before stores that bypass the caches
  /// become the faster kind.
  int64_t streamingBytes = 32 << 20;

  /// For a GPU, the schedules have figures of their own.
  bool isGpu = false;
  /// The oldest and the newest that get a cubin, as in 80 for sm_80.
  unsigned oldestGpu = 80, newestGpu = 90;
  /// Whether their f32 factors may be cut to TF32.
  bool tf32Products = false, tf32Convolutions = false;

  static constexpr int64_t cacheLineBytes = 64;
  /// What a GPU's thread moves at once, if the address is a multiple of it.
  static constexpr int64_t gpuVectorBytes = 16;

  /// The description travels on the module. What is missing has its default.
  static Machine read(mlir::ModuleOp module);
  void write(mlir::ModuleOp module) const;
};

} // namespace thunderc

#endif // THUNDERC_KERNEL_MACHINE_H
