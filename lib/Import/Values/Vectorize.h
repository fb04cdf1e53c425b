//===- Vectorize.h - Code for one element, run for many ---------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_VALUES_VECTORIZE_H
#define THUNDERC_IMPORT_VALUES_VECTORIZE_H

#include "Values/Tensor.h"

namespace thunderc::importer {

/// `torch.vmap` over every dimension of the `inputs`, which have one shape.
/// `body` gets 0-d tensors, and gives one.
Tensor vectorize(ArrayRef<Tensor> inputs,
                 function_ref<Tensor(ArrayRef<Tensor>)> body);

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_VALUES_VECTORIZE_H
