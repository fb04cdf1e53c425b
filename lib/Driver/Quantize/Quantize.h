//===- Quantize.h - --quantize ----------------------------------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_QUANTIZE_H
#define THUNDERC_DRIVER_QUANTIZE_QUANTIZE_H

#include "thunderc/Driver/Driver.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunderc {

/// In a simplified module, replaces the weights of products and lookups by
/// codes * scales, and adds those tensors to `compiled`. Later passes treat it
/// as a model that came quantised. Returns a table of the formats, for
/// --explain.
llvm::Expected<std::string> quantize(mlir::ModuleOp module, const Cpu &cpu,
                                     const Options &options,
                                     Compiled &compiled);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_QUANTIZE_H
