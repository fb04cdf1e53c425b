//===- Device.h - The gpu and NVVM dialects, as far as we use them --------===//
//
// Their headers take long to compile, so only Device.cpp includes them.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CUDA_DEVICE_H
#define THUNDERC_CODEGEN_CUDA_DEVICE_H

#include "Loops/Memory.h"

#include "thunderc/CodeGen/Element.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace thunderc::codegen {

constexpr int64_t warpSize = 32;

/// The module of device code. It supplies libdevice's functions too.
class Device final : public MathLibrary {
public:
  explicit Device(mlir::ModuleOp host);
  static void addDialects(mlir::DialectRegistry &registry);

  mlir::Block &body() const { return *block; }
  /// Makes a function an entry point for blocks of `threads` threads.
  static void markKernel(mlir::LLVM::LLVMFuncOp function, int64_t threads);

  /// Both are i32.
  static Value threadIndex(Builder &b);
  static Value blockIndex(Builder &b);
  static void barrier(Builder &b);
  /// The value, a scalar or a vector, that the thread `lane` of this warp has.
  static Value shuffle(Builder &b, Value value, Value lane);
  /// At least `bytes` of the block's shared memory, the same for every call in
  /// one function.
  Value shared(Builder &b, int64_t bytes);

  Features features() const override {
    return {.fma = true,
            .f16 = true,
            .bf16 = true,
            .extrema = true,
            .exponentials = true};
  }
  Value call(Builder &b, StringRef name, ValueRange operands) override;

private:
  mlir::Block *block;
  llvm::DenseMap<Operation *, mlir::LLVM::GlobalOp> sharedMemory;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_DEVICE_H
