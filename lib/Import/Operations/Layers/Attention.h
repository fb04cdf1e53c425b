//===- Attention.h - Attention's scores and result --------------*- C++ -*-===//

#ifndef THUNDERC_IMPORT_OPERATIONS_LAYERS_ATTENTION_H
#define THUNDERC_IMPORT_OPERATIONS_LAYERS_ATTENTION_H

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// Keys and values have the queries' heads. The scores are for what needs more
/// than the result, and are dead code otherwise.
struct Attention {
  Attention(const Tensor &q, const Tensor &k, const Tensor &v,
            const MaybeTensor &mask, bool isCausal,
            std::optional<double> givenScale, bool sharesHeads);

  /// The scores of the queries that `rows` picks from any tensor.
  Tensor scoresOf(function_ref<Tensor(const Tensor &)> rows) const;
  Tensor weights() const {
    return call("aten._safe_softmax", {modified.value_or(scores), -1})
        .as<Tensor>();
  }
  Tensor weigh(const Tensor &weights) const;
  Tensor result() const;

  Tensor queries, keys, values, scale, scores;
  /// `modified` takes the scores' place. Both then have the result's batch.
  MaybeTensor mask, modified;
  std::optional<double> givenScale;
  bool isCausal;
};

} // namespace thunderc::importer

#endif // THUNDERC_IMPORT_OPERATIONS_LAYERS_ATTENTION_H
