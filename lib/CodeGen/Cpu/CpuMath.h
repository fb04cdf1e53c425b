//===- CpuMath.h - glibc's and AVX-512's mathematics ------------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_CPU_CPUMATH_H
#define THUNDERC_CODEGEN_CPU_CPUMATH_H

#include "thunderc/CodeGen/Element.h"
#include "thunderc/Kernel/Machine.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Calls libmvec for vectors, and libm for scalars and what libmvec lacks. It
/// declares what it calls in `module`, as llvm.func.
class CpuMath final : public MathLibrary {
public:
  CpuMath(mlir::ModuleOp module, const Machine &machine)
      : module(module), machine(machine) {}

  Features features() const override;
  Shortcuts *shortcuts() override;
  mlir::Value truncate(mlir::ImplicitLocOpBuilder &builder,
                       mlir::Value x) override;
  mlir::Value call(mlir::ImplicitLocOpBuilder &builder, llvm::StringRef name,
                   mlir::ValueRange operands) override;

private:
  mlir::Value callSymbol(mlir::ImplicitLocOpBuilder &builder,
                         llvm::StringRef symbol, mlir::ValueRange operands);

  mlir::ModuleOp module;
  Machine machine;
};

} // namespace thunderc

#endif // THUNDERC_CODEGEN_CPU_CPUMATH_H
