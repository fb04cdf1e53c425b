//===- CpuInstructions.h - What a CPU's kernels can use ---------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_CPUINSTRUCTIONS_H
#define THUNDERC_CODEGEN_CPU_CPUINSTRUCTIONS_H

#include "Element/InstructionSet.h"

#include "thunderc/Kernel/DotInstructions.h"
#include "thunderc/Kernel/Targets.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc::codegen {

class CpuInstructions : public InstructionSet {
public:
  /// For the CPU that the module describes.
  static std::unique_ptr<CpuInstructions> of(mlir::ModuleOp module);

  /// Calls libmvec for vectors, and libm for scalars and what libmvec lacks.
  mlir::Value call(Builder &b, llvm::StringRef name,
                   mlir::ValueRange operands) final;
  /// Whether the CPU has the instruction, and the sums fill a register.
  bool isNative(const kernel::DotInstruction &dot, mlir::Value sums) const;
  /// Null unless it is native.
  mlir::Value tryDot(Builder &b, const kernel::DotInstruction &dot,
                     mlir::Value lhs, mlir::Value rhs, mlir::Value sums);
  /// Adds up each lane's two sums of 16 bits.
  virtual mlir::Value widenSums(Builder &, mlir::Value sums) { return sums; }
  /// Adds `lhs` times the transpose of `rhs`. All are 2 x 2 lanes, by rows.
  virtual mlir::Value multiplySquares(Builder &, mlir::Value lhs,
                                      mlir::Value rhs, mlir::Value sums) {
    return nullptr;
  }
  int64_t countRegisters() const { return cpu.getVectorRegisters(); }
  /// Orders streaming stores before the barrier that ends a kernel.
  virtual void fenceStreamingStores(Builder &) {}

  // A tile fills all but a few registers, so LLVM spills as soon as it reorders
  // the tile's code. These are empty instructions that stop it.

  /// No vector register survives this. LLVM would otherwise keep the constants
  /// of the code after a tile in registers.
  void clobberRegisters(Builder &b) const;
  /// No later load starts before these sums are computed.
  void pinSums(Builder &b, mlir::ValueRange sums) const;

protected:
  /// The emitter of each of the CPU's rows in the table of dot instructions.
  virtual mlir::Value emitDot(Builder &, llvm::StringRef name, mlir::Value lhs,
                              mlir::Value rhs, mlir::Value sums) {
    return nullptr;
  }
  /// Calls one of LLVM's intrinsics. Its result has the type of the first
  /// argument, unless another is given.
  static mlir::Value intrinsic(Builder &b, const llvm::Twine &name,
                               mlir::ValueRange arguments,
                               mlir::Type result = nullptr);
  /// The same bits, as a vector of `element`.
  static mlir::Value reinterpret(Builder &b, mlir::Value vector,
                                 mlir::Type element);

  /// In inline assembly: what the names of the vector registers start with, and
  /// the constraint for one of them, if sums are to be pinned to them.
  llvm::StringRef registerPrefix, registerConstraint;
  /// The letter in libmvec's names, if there is a libmvec.
  llvm::StringRef vectorAbi;

private:
  bool fillsRegister(mlir::Value vector) const;
  mlir::Value callSymbol(Builder &b, llvm::StringRef symbol,
                         mlir::ValueRange operands);

  mlir::ModuleOp module;
  kernel::CpuAttr cpu;
};

std::unique_ptr<CpuInstructions> createSse42();
std::unique_ptr<CpuInstructions> createAvx2();
std::unique_ptr<CpuInstructions> createAvx512();
std::unique_ptr<CpuInstructions> createNeon();

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_CPU_CPUINSTRUCTIONS_H
