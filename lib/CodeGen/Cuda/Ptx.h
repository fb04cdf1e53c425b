//===- Ptx.h - Instructions that are written as PTX -------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CUDA_PTX_H
#define THUNDERC_CODEGEN_CUDA_PTX_H

#include "Cuda/Device.h"
#include "Element/Lanes.h"

#include "thunderc/Kernel/TensorProduct.h"

namespace thunderc::codegen {

/// Addresses in shared memory are i32.
class Ptx {
public:
  Ptx(Builder &b, Device &device) : b(b), device(device) {}

  Lanes wrap(Value value) const { return {b, device, value}; }
  Lanes i32(int64_t value) const;
  Lanes f32(double value) const;
  Lanes thread() const { return wrap(Device::threadIndex(b)); }
  Lanes lane() const { return thread() & (warpSize - 1); }
  Lanes warp() const { return thread() >> 5; }
  /// Known when the module for each architecture is made.
  Lanes arch() const { return wrap(device.arch(b)); }

  /// The start of so many bytes, aligned to 1,024.
  Lanes sharedMemory(int64_t bytes) const;
  Value loadShared(mlir::Type type, Value address) const;
  void storeShared(Value value, Value address) const;

  /// Starts to copy a chunk, of which all but the first `bytes` become zeros.
  /// Chunks that neighbours copy too are worth a place in L1.
  void copyAsync(Value to, Value from, Value bytes, bool isReused) const;
  /// Makes a group of the copies since the last.
  void commitCopies() const;
  /// Until at most so many of this thread's groups are on their way.
  void awaitCopies(int64_t pending) const;

  /// Four matrices of 8 rows of 16 bytes. Each lane gives one row's address,
  /// and gets four bytes of each matrix.
  Values loadMatrices(Value address, bool transposed = false) const;
  /// A warp adds 16 x 8 sums of 32 bytes of terms. Lane l has the sums of rows
  /// l/4 and l/4 + 8, in two columns from 2 * (l%4).
  void multiply(const kernel::MmaKind &kind, ValueRange left, ValueRange right,
                llvm::MutableArrayRef<Value> sums) const;
  /// On Hopper, four warps start to add a whole step of 64 rows, from tiles at
  /// an offset from these in shared memory. Each warp has 16 rows of the sums,
  /// laid out as above. It cannot round factors to TF32.
  void multiplyAsync(const kernel::MmaKind &kind, Lanes left, Lanes right,
                     Lanes offset, llvm::MutableArrayRef<Value> sums) const;
  /// Any `sums` may be used afterwards.
  void awaitProducts(int64_t pending,
                     llvm::MutableArrayRef<Value> sums = {}) const;
  /// Lets those products see what this thread has copied.
  void showCopiesToProducts() const;

  /// Within 2 ULP. It is shorter if it gives 0 in place of denormals.
  Lanes exp2(Value x, bool flushes) const;
  /// Rounds two f32 to 16 bits each.
  Value pack(Value low, Value high, DType dtype) const;
  /// Adds one to an i32, and gives what it was. Whoever arrives later sees what
  /// this block wrote before its last barrier.
  Lanes arrive(Value counter) const;

  // From sm_90 on, a kernel may start while the one before it still runs.
  void letNextKernelStart() const;
  void awaitLastKernel() const;

  Builder &b;
  Device &device;

private:
  /// In `text`, the results are $0, $1... and the operands follow. The first
  /// `tied` operands share the results' registers.
  Values emit(const llvm::Twine &text, ValueRange operands = {},
              mlir::TypeRange results = {}, size_t tied = 0,
              bool isPure = false) const;
  /// Keeps it after the writes to some registers, and before their reads.
  void emitBetween(const llvm::Twine &text,
                   llvm::MutableArrayRef<Value> values) const;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CUDA_PTX_H
