//===- Outputs.h - Writing results to existing tensors ----------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_TABLE_OUTPUTS_H
#define THUNDERC_IMPORT_TABLE_OUTPUTS_H

#include "Table/Table.h"

namespace thunderc::importer {

/// A tensor whose sizes or strides a call has changed, and what it is now.
struct Restrided {
  Tensor former, present;
};

/// Runs a row as `add_` runs `add`.
Tensor runInPlace(const Row &row, llvm::MutableArrayRef<Object> bound);

/// Whether ATen gives this name to overloads that write to keyword arguments.
bool isOutOverload(StringRef overload);
/// Removes those arguments, and gives their tensors in the results' order.
Tensors takeOuts(Arguments &arguments, const Schema &schema);
/// Runs a row as `add.out` runs `add`. Notes the outs that it has to resize.
Object runWithOuts(const Row &row, ArrayRef<Object> bound,
                   ArrayRef<Tensor> outs,
                   llvm::SmallVectorImpl<Restrided> &resized);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_TABLE_OUTPUTS_H
