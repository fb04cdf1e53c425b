//===- Program.h - The function that calls the kernels ----------*- C++ -*-===//

#ifndef THUNDERC_CODEGEN_HOST_PROGRAM_H
#define THUNDERC_CODEGEN_HOST_PROGRAM_H

#include "Loops/Loops.h"

#include "thunderc/Kernel/Attention.h"
#include "thunderc/Prims/Sizes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <map>

namespace thunderc::kernel {
class IfOp;
class LaunchOp;
class RepeatOp;
} // namespace thunderc::kernel

namespace thunderc::codegen {

/// Replaces each function of kernel ops by `i32 (slots, workspace, call)`. A
/// target supplies the kernels, and the way to start them.
class ProgramEmitter {
public:
  explicit ProgramEmitter(mlir::ModuleOp module)
      : module(module), b(module.getLoc(), module.getContext()),
        pointer(b.getType<mlir::LLVM::LLVMPointerType>()) {}
  virtual ~ProgramEmitter() = default;

  mlir::LogicalResult run();

  /// Loads the dialects that all emitted code is in.
  static void addDialects(mlir::DialectRegistry &registry);

protected:
  /// What `arguments` has for each nest of a launch, besides its values.
  static constexpr int64_t wordsPerJob = 3;

  struct Compiled {
    mlir::LLVM::LLVMFuncOp function;
    Expr tasks;
    int64_t threads = 0;
    /// A nest's, for a CPU to tell whether this call is worth threads.
    Expr positions = 0;
    /// The dynamic shared memory of a GPU's block.
    int64_t sharedBytes = 0;
  };

  /// The step is a nest, or what else the target hands to `startKernel`.
  /// `buffers` become the function's parameters.
  virtual Compiled compile(Operation *step, ArrayRef<Value> buffers) = 0;
  /// Starts a kernel on the first `count` of `arguments`.
  virtual void launch(const Compiled &kernel, int64_t count) = 0;
  /// The i64 that a kernel gets after its first `count` values.
  virtual Value addParameter(mlir::LLVM::LLVMFuncOp kernel, int64_t count) = 0;
  /// Returns false if the target has no code for the step, as it is scheduled.
  virtual bool emitStep(kernel::KernelStep step) = 0;
  virtual void startTogether(kernel::LaunchOp op);
  virtual void check(kernel::CheckOp op);
  /// Where the host can read a buffer of one element.
  virtual Value readable(Value buffer) { return addressOf(buffer); }
  /// Where kernels can read constant data.
  virtual Value constantData(Value host, int64_t bytes) { return host; }

  /// Starts a function at the end of `parent`. Its name says what the current
  /// step does, but has no source line, so that one program gives the same
  /// bytes in every format.
  mlir::LLVM::LLVMFuncOp defineKernel(mlir::Block &parent, StringRef kind,
                                      ArrayRef<mlir::Type> inputs);
  /// Compiles a step unless an equal one has been. `pointers` receives those
  /// of the buffers that it takes.
  Compiled kernelFor(Operation *step, Values &pointers);
  /// Compiles a step as `kernelFor` does, and launches it.
  void startKernel(Operation *step);
  /// Stores a kernel's 8-byte values and its symbols to the start of an array.
  /// Returns how many there are.
  int64_t pass(Value array, const Compiled &kernel, ValueRange values);
  /// Passes them in `arguments`, and launches the kernel.
  void start(const Compiled &kernel, ValueRange values);
  Value callRuntime(StringRef name, mlir::Type result, ValueRange values);
  /// The address of constant bytes.
  Value text(StringRef bytes);
  Value offsetBy(Value address, const Expr &bytes);
  /// Stores 8-byte values to the start of an array.
  void fill(Value array, ValueRange values);
  /// Not an `scf.if`, whose lowering moves all that follows it in its block.
  void branch(Value holds, function_ref<void(bool)> side);
  /// Ends the program with a status, unless a condition holds.
  void returnUnless(Value holds, function_ref<Value()> status);
  Value number(const Expr &expr, unsigned bits = 64);
  Value elementOf(Value array, int64_t index);
  /// Computed at each use. An address that lived across calls would need a
  /// place in the stack frame, which would then grow with the program.
  Value addressOf(Value buffer);

  mlir::ModuleOp module;
  Builder b;
  mlir::Type pointer;
  // Of the function that is being written.
  Value call, arguments, weights;

private:
  mlir::LogicalResult emit(mlir::func::FuncOp source);
  mlir::LogicalResult emit(mlir::Block &steps);
  mlir::LogicalResult emit(kernel::IfOp op);
  mlir::LogicalResult emit(kernel::RepeatOp op);
  mlir::LogicalResult emit(kernel::LaunchOp op);
  void emit(kernel::DataOp op);
  /// The words of `arguments` that the most demanding step takes.
  int64_t countWords(mlir::func::FuncOp source) const;
  /// Reads a buffer of one bool.
  Value isSet(Value buffer);
  mlir::Block *newBlock();
  Value global(mlir::Type type, mlir::Attribute value);

  // Custom.cpp
  class ValueWriter;
  /// The words of `arguments` that the call takes.
  static int64_t countWords(kernel::CustomOp op);
  void emit(kernel::CustomOp op);

  // Profile.cpp
  void notify(Operation &step, bool hasEnded);

  // Sizes.cpp
  /// Adds the values of the symbols that the kernel names.
  void passSymbols(mlir::LLVM::LLVMFuncOp kernel, Values &values);
  /// Sets a symbol to the buffer's element, or with no buffer to random bits.
  void bind(Value buffer, const Expr &symbol);
  /// Gets memory for the buffers whose size depends on data, of the step's own
  /// block, that it is the first to use.
  void reserve(Operation &step);
  mlir::LogicalResult finishSizes(mlir::LLVM::LLVMFuncOp program);

  /// Of the buffers whose op does not tell.
  llvm::DenseMap<Value, Value> addresses;
  SizeTable sizes;
  llvm::DenseMap<Operation *, SmallVector<unsigned>> symbolsOfKernel;
  llvm::DenseSet<Value> reserved;
  /// Numbers the blocks of results and of intermediates together.
  std::map<std::pair<bool, int64_t>, int64_t> blocks;
  Value slots, workspace, symbolValues;

  Operation *currentStep = nullptr;
  Value profileTexts;
  llvm::StringMap<unsigned> kernelsByName;
  unsigned symbols = 0;
  /// Kernels by their structure: the layers of a model are compiled once.
  std::map<std::vector<uintptr_t>, Compiled> compiled;
};

} // namespace thunderc::codegen

#endif // THUNDERC_CODEGEN_HOST_PROGRAM_H
