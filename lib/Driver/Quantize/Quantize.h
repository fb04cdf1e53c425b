//===- Quantize.h - --quantize ----------------------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_QUANTIZE_H
#define THUNDERC_DRIVER_QUANTIZE_QUANTIZE_H

#include "thunderc/Driver/Driver.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// Gives the products and lookups of a simplified module codes * scales in
/// place of their weights, and adds those tensors to `compiled`. From there on
/// it is like a model that came quantised. Returns a table of the formats.
llvm::Expected<std::string> quantize(mlir::ModuleOp module, const Cpu &cpu,
                                     const Options &options,
                                     Compiled &compiled);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_QUANTIZE_H
