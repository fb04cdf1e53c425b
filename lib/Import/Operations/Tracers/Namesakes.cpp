//===- Namesakes.cpp - Python's functions that are not ATen's of the name -===//

#include "Table/Table.h"

namespace thunderc::importer {

/// Unlike ATen's, it pads the signal by default.
static Object shortTimeTransform(Tensor x, int64_t length, Object hop,
                                 Object windowLength, Object window,
                                 bool centres, StringRef mode,
                                 Object normalized, Object onesided,
                                 Object complex, Object aligns) {
  require(x.rank() == 1 || x.rank() == 2,
          "expected a 1-d or 2-d tensor, but got shape {0}", x.shape());
  if (centres)
    x = call("aten.pad", {x.unsqueeze(0), Ints{length / 2, length / 2}, mode})
            .as<Tensor>()
            .squeeze(0);
  return call("aten.stft", {x, length, hop, windowLength, window, normalized,
                            onesided, complex, aligns});
}

void addNamesakes(Table &table) {
#define WINDOWS                                                                \
  "int[2] kernel_size, int[2] dilation=1, int[2] padding=0, int[2] stride=1)"
  table.laidOut("functional.unfold(Tensor self, " WINDOWS,
                [](ArrayRef<Object> arguments) {
                  return call("aten.im2col", arguments);
                });
  table.laidOut("functional.fold(Tensor self, SymInt[2] output_size, " WINDOWS,
                [](ArrayRef<Object> arguments) {
                  return call("aten.col2im", arguments);
                });
#undef WINDOWS
  for (int64_t rank : {1, 2, 3})
    table.laidOut(
        table.withRank("functional.adaptive_max_pool#d(Tensor self, int[#] "
                       "output_size, bool return_indices=False)",
                       rank),
        [aten = table.withRank("aten.adaptive_max_pool#d", rank)](
            Tensor x, Object sizes, bool withIndices) {
          Object both = call(aten, {x, sizes});
          return withIndices ? both : Object(both.as<Tensors>().front());
        });
  table.exclude("functional.embedding_bag|functional.max_unpool2d|functional."
                "max_unpool3d",
                "trace it down to ATen's operator, which takes other "
                "parameters");

  table.laidOut("method.where(Tensor self, Tensor condition, Tensor other)",
                [](Tensor x, Tensor condition, Tensor other) {
                  return call("aten.where", {condition, x, other});
                });
  table.laidOut(
      "torch.stft(Tensor self, int n_fft, int? hop_length=None, int? "
      "win_length=None, Tensor? window=None, bool center=True, str "
      "pad_mode='reflect', bool normalized=False, bool? onesided=None, bool? "
      "return_complex=None, bool? align_to_window=None)",
      shortTimeTransform);
}

} // namespace thunderc::importer
