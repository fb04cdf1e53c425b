//===- Device.h - The gpu and NVVM dialects ---------------------*- C++ -*-===//
//
// Their headers take long to compile, so only Device.cpp includes them.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_CODEGEN_CUDA_DEVICE_H
#define THUNDERC_CODEGEN_CUDA_DEVICE_H

#include "Element/Element.h"
#include "Loops/Memory.h"

#include "thunderc/Kernel/Targets.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace thunderc::codegen {

using kernel::warpSize;
constexpr unsigned sharedAddressSpace = 3;
/// Its number as an architecture.
constexpr int64_t hopper = 90;

/// The module of device code. It supplies libdevice's functions too.
class Device final : public InstructionSet {
public:
  explicit Device(mlir::ModuleOp host);
  static void addDialects(mlir::DialectRegistry &registry);

  mlir::Block &body() const { return *block; }
  /// Makes a function an entry point for blocks of `threads` threads.
  static void markKernel(mlir::LLVM::LLVMFuncOp function, int64_t threads);
  /// Leaves a multiprocessor registers for so many of its blocks.
  static void markResident(Builder &b, int64_t blocks);
  /// Tells the runtime that it waits for the kernel before it by itself.
  static void markWaiting(mlir::LLVM::LLVMFuncOp function);

  /// Both are i32.
  static Value threadIndex(Builder &b);
  static Value blockIndex(Builder &b);
  static void barrier(Builder &b);
  /// The value, a scalar or a vector, that the thread `lane` of this warp has.
  static Value shuffle(Builder &b, Value value, Value lane);
  /// At least `bytes` of the block's shared memory, the same for every call in
  /// one function.
  Value shared(Builder &b, int64_t bytes);
  /// The same for the part that a launch asks for, which may be larger.
  Value dynamicShared(Builder &b, int64_t bytes);
  int64_t dynamicBytesOf(Operation *function) const {
    return dynamicBytes.lookup(function);
  }
  /// An i32, as in 90 for sm_90. It becomes a constant in each module.
  Value arch(Builder &b);

  Value call(Builder &b, StringRef name, ValueRange operands) override;

private:
  Value callSymbol(Builder &b, StringRef name, mlir::Type result,
                   ValueRange operands) const;

  mlir::Block *block;
  llvm::DenseMap<Operation *, mlir::LLVM::GlobalOp> sharedMemory;
  mlir::LLVM::GlobalOp dynamicMemory;
  llvm::DenseMap<Operation *, int64_t> dynamicBytes;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_DEVICE_H
