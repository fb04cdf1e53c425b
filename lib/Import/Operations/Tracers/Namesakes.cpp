//===- Namesakes.cpp - Python's functions that are not ATen's of the name -===//

#include "Table/Table.h"

namespace thunderc::importer {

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
}

} // namespace thunderc::importer
