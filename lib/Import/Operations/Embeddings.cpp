//===- Embeddings.cpp - Rows of a table, picked by number -----------------===//

#include "Operations/Along.h"

namespace thunderc::importer {

static Tensor embedding(Tensor weight, Tensor indices) {
  require(weight.rank() == 2, "weight must be 2-d, but has shape {0}",
          weight.shape());
  requireIndexType(indices);
  Exprs shape(indices.shape());
  shape.push_back(weight.size(1));
  Tensor rows = checkedIndex(indices, weight.size(0), /*wrapNegative=*/false);
  return builder().gather(
      weight, shape,
      valuesOf({rows.unsqueeze(-1).expand(shape), positions(shape, -1)}));
}

/// Row k of the result sums the `updates` whose place is k.
static Tensor sumInto(const Expr &rows, const Tensor &places,
                      const Tensor &updates) {
  return call("aten.index_add",
              {full(replaced(updates.shape(), 0, rows), 0, updates.dtype()), 0,
               places, updates})
      .as<Tensor>();
}

static Tensor embeddingBackward(Tensor grad, Tensor indices, Expr rows,
                                int64_t padding, bool scaleByFrequency) {
  Tensor places = flattened(indices);
  Tensor updates = grad.widen().reshape({places.numel(), grad.size(-1)});
  Tensor sums = sumInto(rows, places,
                        where((places != padding).unsqueeze(1), updates, 0));
  if (scaleByFrequency)
    sums = sums / maximum(sumInto(rows, places,
                                  full({places.numel(), 1}, 1, DType::I64)),
                          1);
  return sums.to(grad.dtype());
}

static Tensor oneHot(Tensor x, int64_t classes) {
  require(x.dtype() == DType::I64,
          "expected an index tensor of dtype torch.int64, but got {0}",
          x.dtype());
  require(classes > 0, "without a positive num_classes, the result's size "
                       "depends on data");
  return (checkedIndex(x, classes, /*wrapNegative=*/false).unsqueeze(-1) ==
          positions(Expr(classes), 0))
      .to(DType::I64);
}

void addEmbeddings(Table &table) {
  table.add("aten.embedding(Tensor weight, Tensor indices, SymInt "
            "padding_idx=-1, bool scale_grad_by_freq=False, bool sparse=False)",
            embedding);
  table.add("aten.embedding_dense_backward(Tensor grad_output, Tensor indices, "
            "SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq)",
            embeddingBackward);
  table.alias("aten.embedding_backward", "thunder.embedding_backward");
  table.add("aten.one_hot(Tensor self, int num_classes=-1)", oneHot);
}

} // namespace thunderc::importer
