//===- SideProgram.h - A module that the compiler runs itself ---*- C++ -*-===//

#ifndef THUNDERC_DRIVER_RUNNING_SIDEPROGRAM_H
#define THUNDERC_DRIVER_RUNNING_SIDEPROGRAM_H

#include "thunderc/Driver/Driver.h"
#include "thunderc/Loader/Loader.h"
#include "thunderc/Prims/Types.h"

namespace thunderc {

class SideProgram {
public:
  /// Lowers a simplified module in place, and loads it. Of the options, only
  /// `weights` and `winograd` count. `onKernels` is called once it is
  /// scheduled.
  static llvm::Expected<SideProgram>
  build(mlir::ModuleOp module, const Cpu &cpu, const Options &given,
        const WeightMatches &weights, function_ref<void()> onKernels = nullptr);

  const thunderc_library &api() const { return library->api(); }
  auto entries() const { return library->entries(); }
  /// As in the C interface: the caller releases `results`, or passes them
  /// again.
  llvm::Error call(size_t entry, ArrayRef<thunderc_value> arguments,
                   std::vector<thunderc_value> &results) const;
  /// Gives the state its saved values.
  llvm::Error reset() const;

  /// What each call's context starts from.
  thunderc_context context = {.size = sizeof(context)};

private:
  std::unique_ptr<LoadedLibrary> library;
};

} // namespace thunderc

#endif // THUNDERC_DRIVER_RUNNING_SIDEPROGRAM_H
