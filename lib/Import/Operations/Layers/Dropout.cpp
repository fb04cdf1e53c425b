//===- Dropout.cpp - Dropout, where it is not random ----------------------===//

#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

static Tensor dropout(Tensor x, double p, bool training) {
  require(p >= 0 && p <= 1,
          "dropout probability has to be between 0 and 1, but got {0}", p);
  if (!training || p == 0 || x.numel() == 0)
    return x;
  require(p == 1, "in training it is random, which is not supported");
  return call("aten.mul", {x, 0}).as<Tensor>();
}

void addDropout(Table &table) {
  table.view("aten.dropout|aten.feature_dropout|aten.alpha_dropout|aten."
             "feature_alpha_dropout(Tensor input, float p, bool train)",
             dropout);
  table.view("torch.dropout|torch.dropout1d|torch.dropout2d|torch.dropout3d("
             "Tensor self, float p=0.5, bool training=True)",
             dropout);
  table.laidOut("aten.native_dropout(Tensor input, float p, bool? train)",
                [](Tensor x, double p, std::optional<bool> train) {
                  bool training = train.value_or(true);
                  Tensor kept =
                      full(x.shape(), !training || p == 0, DType::Bool);
                  return Tensors{layoutLike(dropout(x, p, training), x),
                                 layoutLike(kept, x)};
                });
  table.pointwise("aten.native_dropout_backward(Tensor grad_output, Tensor "
                  "mask, float scale)",
                  Inexact, [](Tensor grad, Tensor mask, double scale) {
                    return grad * mask * scale;
                  });
}

} // namespace thunderc::importer
