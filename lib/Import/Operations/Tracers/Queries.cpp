//===- Queries.cpp - Numbers from tensors ---------------------------------===//

#include "Table/Table.h"
#include "Values/Imitations.h"

#include "thunderc/Prims/Ops.h"

namespace thunderc::importer {

static Object strides(Tensor x, MaybeInt dim) {
  require(!dim || x.rank() > 0, "a 0-d tensor has no dimensions");
  requireEagersLayout(x);
  Exprs all = readStrides(x);
  // Eager's rules give a dimension of size 1 other strides, but for those of a
  // contiguous tensor, and count a size of 0 as 1.
  int64_t least = all == contiguousStrides(x.shape()) ? 1 : 2;
  for (const Expr &size : x.shape())
    if (!size.isConstant())
      demandAtMost(least, size);
  return dim ? Object(all[wrapDim(*dim, x.rank())]) : all;
}

static Tensor storageOffset(Tensor x) {
  requireEagersLayout(x);
  Value input = x;
  auto type = prims::TensorType::get(input.getContext(), DType::I64, {});
  Value offset = prims::StorageOffsetOp::create(builder(), type, input);
  return Tensor(offset).item();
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
  table.laidOut("aten.sym_storage_offset|aten.storage_offset(Tensor self)",
                storageOffset);
  table.laidOut("aten.sym_numel|aten.numel(Tensor self)",
                [](Tensor x) { return x.numel(); });
  table.laidOut("aten.dim(Tensor self)", [](Tensor x) { return x.rank(); });
  table.laidOut("aten.is_floating_point(Tensor self)",
                [](Tensor x) { return x.is(Floats); });
  table.laidOut("aten.is_complex(Tensor self)",
                [](Tensor x) { return x.is(Complexes); });
}

} // namespace thunderc::importer
