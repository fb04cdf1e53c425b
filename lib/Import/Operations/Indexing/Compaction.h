//===- Compaction.h - The elements under a mask -----------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_INDEXING_COMPACTION_H
#define THUNDERC_IMPORT_OPERATIONS_INDEXING_COMPACTION_H

#include "Values/Tensor.h"

namespace thunderc::importer {

/// For each element of a mask, how many true ones come before it.
Tensor truesBefore(const Tensor &mask);
Tensor countTrues(const Tensor &mask);
/// The row-major positions of the true elements. Its size comes from data.
Tensor findTrues(const Tensor &mask);
/// For each dimension, where the true elements are along it.
Tensors locateTrues(const Tensor &mask);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_INDEXING_COMPACTION_H
