//===- Losses.h - What loss functions share ---------------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_LOSSES_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_LOSSES_H

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// ATen passes these as ints.
enum Reduction : uint8_t { None, Mean, Sum };

Tensor reduceLosses(const Tensor &losses, int64_t reduction);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_LOSSES_H
