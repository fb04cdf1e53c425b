//===- Replace.h - Codes and scales in place of a weight --------*- C++ -*-===//

#ifndef THUNDERC_DRIVER_QUANTIZE_REPLACE_H
#define THUNDERC_DRIVER_QUANTIZE_REPLACE_H

#include "Quantize/Matrices.h"

namespace thunderc {

/// Has each site read codes * scales. Returns the tensors that it adds.
SmallVector<StoredTensor, 3>
replaceWeight(Matrix &matrix, const Rounded &rounded, WeightMatches &weights);

} // namespace thunderc

#endif // THUNDERC_DRIVER_QUANTIZE_REPLACE_H
