//===- Queries.cpp - Numbers from tensors ---------------------------------===//

#include "Table/Table.h"

#include "thunderc/Prims/KnownStrides.h"

namespace thunderc::importer {

static Object strides(Tensor x, MaybeInt dim) {
  require(!dim || x.rank() > 0, "a 0-d tensor has no dimensions");
  std::optional<Exprs> all = prims::knownStrides(x);
  if (!all)
    refuse("strides that depend on a loop or a branch cannot be read");
  return dim ? Object((*all)[wrapDim(*dim, x.rank())]) : *all;
}

void addQueries(Table &table) {
  table.laidOut("aten.item|aten._local_scalar_dense|prims.item(Tensor self)",
                [](Tensor x) { return x.item(); });
  table.laidOut("aten.is_nonzero(Tensor self)",
                [](Tensor x) { return x.item() != 0; });
  table.laidOut("aten.sym_size.{int,default}|aten.size.{int,default}(Tensor "
                "self, int? dim=None)",
                [](Tensor x, std::optional<int64_t> dim) -> Object {
                  require(!dim || x.rank() > 0,
                          "a 0-d tensor has no dimensions");
                  return dim ? Object(x.size(*dim)) : x.shape();
                });
  table.laidOut(
      "aten.sym_stride.{int,default}|aten.stride.{int,default}(Tensor "
      "self, int? dim=None)",
      strides);
  table.laidOut("aten.sym_numel|aten.numel(Tensor self)",
                [](Tensor x) { return x.numel(); });
  table.laidOut("aten.dim(Tensor self)", [](Tensor x) { return x.rank(); });
  table.laidOut("aten.is_floating_point(Tensor self)",
                [](Tensor x) { return x.is(Floats); });
  table.laidOut("aten.is_complex(Tensor self)",
                [](Tensor x) { return x.is(Complexes); });
}

} // namespace thunderc::importer
