//===- DeviceCode.h - A module for each kind of GPU -------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_GENERATE_DEVICECODE_H
#define THUNDERC_DRIVER_GENERATE_DEVICECODE_H

#include "thunderc/Driver/Driver.h"
#include "thunderc/Target/Descriptor.h"

namespace thunderc {

/// Fills in the kernels and the images of `code`. If `options` stop at LLVM IR
/// or PTX, `listing` receives that of each module instead of any image.
///
/// Device code learns what it may use from `i32 @thunderc_gpu_arch()`:
///
///   75 or 80   in the portable module, which runs on that and any later GPU;
///   90         in the module for sm_90a, which runs on Hopper alone;
///   100        in a module of plain sm_90 code, for the GPUs after Hopper.
///
/// From 90 on, a kernel with the attribute "thunderc-waits" must execute
/// `griddepcontrol.wait` before it touches anything that the call writes, or
/// writes anything itself. Kernels may be compiled apart, so they cannot share
/// a variable.
llvm::Error compileDeviceCode(const llvm::Module &module,
                              const Options &options, DeviceCode &code,
                              std::string &listing);

} // namespace thunderc

#endif // THUNDERC_DRIVER_GENERATE_DEVICECODE_H
