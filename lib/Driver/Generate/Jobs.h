//===- Jobs.h - Code generation on all cores --------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_JOBS_H
#define THUNDERC_DRIVER_GENERATE_JOBS_H

#include "thunderc/Target/Cpu.h"
#include "thunderc/Target/Link.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Support/Timing.h"

namespace llvm {
class LLVMContext;
} // namespace llvm

namespace thunderc {

/// Takes a module of loops to LLVM IR. Null on failure.
std::unique_ptr<llvm::Module>
translate(mlir::ModuleOp module, llvm::LLVMContext &context, mlir::Timer timer);
llvm::Error untranslatable();
/// `cpu.optimize` and `cpu.compile`, each as a phase.
void optimize(llvm::Module &module, const Cpu &cpu, mlir::Timer timer);
std::string
generateCode(llvm::Module &module, const Cpu &cpu, mlir::Timer timer,
             llvm::CodeGenFileType type = llvm::CodeGenFileType::ObjectFile);

/// Compiles the objects of one or more libraries, and links them.
class Jobs {
public:
  using Compile = std::function<llvm::Expected<std::string>(const Cpu &)>;

  explicit Jobs(mlir::Timer timer) : timer(timer) {}

  /// `first` compiles what stays in the module, and `library` receives it all.
  void addLibrary(mlir::ModuleOp module, const Cpu &cpu, Compile first,
                  std::string &library);
  void linkAs(std::string &library, LinkOptions options) {
    linkOptions[&library] = std::move(options);
  }
  llvm::Error run(mlir::MLIRContext &context);

private:
  struct Job {
    size_t ops;
    const Cpu *cpu;
    Compile compile;
    std::string *library;
    std::string object, error;
  };
  void compileAll(mlir::MLIRContext &context);

  mlir::Timer timer;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> parts;
  std::vector<Job> jobs;
  llvm::DenseMap<std::string *, LinkOptions> linkOptions;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_JOBS_H
