//===- Cpu.h - Machine code for one kind of CPU -----------------*- C++ -*-===//

#ifndef THUNDERC_TARGET_CPU_H
#define THUNDERC_TARGET_CPU_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir {
class MLIRContext;
} // namespace mlir

namespace thunderc {
namespace kernel {
class CpuAttr;
} // namespace kernel

enum class Architecture : uint8_t { X86, AArch64 };

class Cpu {
public:
  /// `name` is `native`, a level such as `x86-64-v3`, or a CPU that LLVM knows.
  /// If empty, it is `native`, or for aarch64 any CPU.
  static llvm::Expected<Cpu>
  create(llvm::StringRef name, Architecture architecture = Architecture::X86);
  /// For names with commas between them. The best comes first.
  static llvm::Expected<std::vector<Cpu>> createAll(llvm::StringRef names,
                                                    llvm::StringRef triple);

  /// Each thread that compiles needs its own.
  Cpu clone(llvm::CodeGenOptLevel level = llvm::CodeGenOptLevel::Default) const;

  /// LLVM's name for it.
  std::string name() const;
  Architecture architecture() const;
  std::string triple() const;
  /// What schedules and emitters know about it.
  kernel::CpuAttr describe(mlir::MLIRContext *context) const;
  unsigned vectorBytes() const;
  /// Every feature that its code may use.
  std::vector<std::string> features() const;

  /// Cleans up code that is already vectorised and hoisted.
  void optimize(llvm::Module &module) const;
  std::string compile(llvm::Module &module, llvm::CodeGenFileType type) const;

private:
  explicit Cpu(std::shared_ptr<llvm::TargetMachine> target)
      : target(std::move(target)) {}

  std::shared_ptr<llvm::TargetMachine> target;
};

} // namespace thunderc

#endif // THUNDERC_TARGET_CPU_H
