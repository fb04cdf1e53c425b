//===- Contraction.h - Sums of products, by named dimensions ----*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_CONTRACTION_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_CONTRACTION_H

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// A tensor with a character for each dimension, as in einsum.
struct Labeled {
  Tensor tensor;
  std::string labels;
};

/// Sums the product over the labels that `result` lacks, as one `dot`. Sizes of
/// 1 broadcast. The result is widened, so that a bias can join before rounding.
Tensor contract(const Labeled &a, const Labeled &b, const std::string &result,
                DotKind kind = DotKind::Product);

/// torch.matmul, but widened likewise.
Tensor wideMatmul(const Tensor &a, const Tensor &b);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_CONTRACTION_H
