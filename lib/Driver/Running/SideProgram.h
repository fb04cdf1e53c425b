//===- SideProgram.h - A module that the compiler runs itself ---*- C++ -*-===//

#ifndef THUNDERC_DRIVER_RUNNING_SIDEPROGRAM_H
#define THUNDERC_DRIVER_RUNNING_SIDEPROGRAM_H

#include "thunderc/Driver/Driver.h"
#include "thunderc/Loader/Loader.h"
#include "thunderc/Prims/Types.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunderc {

/// Has an entry return just these tensors, as contiguous f32.
void setResults(mlir::func::FuncOp entry, ArrayRef<Value> results);

class SideProgram {
public:
  /// What reaches the output has to be the same on any host.
  enum Code : uint8_t { Portable, Native };

  /// From a simplified module whose entries have had setResults. That is
  /// lowered in place.
  static llvm::Expected<SideProgram> build(mlir::ModuleOp module, Code code,
                                           const WeightMatches &weights);
  /// From any simplified module. Of the options, the weights and `winograd`
  /// count. `onKernels` is called once it is scheduled.
  static llvm::Expected<SideProgram> build(mlir::ModuleOp module,
                                           const Cpu &cpu, const Options &given,
                                           const WeightMatches &weights,
                                           function_ref<void()> onKernels);

  const thunderc_library &api() const { return library->api(); }
  auto entries() const { return library->entries(); }
  /// Visits each result, with its number.
  llvm::Error call(size_t entry, ArrayRef<thunderc_value> arguments,
                   function_ref<void(size_t, ArrayRef<float>)> visit) const;
  /// The same into `results`, as the C interface does.
  llvm::Error call(size_t entry, ArrayRef<thunderc_value> arguments,
                   std::vector<thunderc_value> &results) const;
  llvm::Error reset() const;

  /// What each call's context starts from.
  thunderc_context context = {.size = sizeof(context)};

private:
  std::unique_ptr<LoadedLibrary> library;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_RUNNING_SIDEPROGRAM_H
