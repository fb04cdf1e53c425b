//===- Fingerprints.cpp - Comparing and hashing whole tensors -------------===//

#include "Operations/Along.h"

namespace thunderc::importer {

/// The exclusive or of the elements' 64 bits: each bit is the parity of a sum.
static Tensor hashOf(Tensor x, Ints given, bool keepdim, int64_t mode) {
  require(mode == 0, "mode must be 0, but is {0}", mode);
  requireKind(x.dtype(), Ordered);
  Ints dims = reducedDims(x, given);
  require(demandElements(sizesAlong(x, dims)),
          "cannot hash an empty dimension of shape {0}", x.shape());
  Tensor words = x.is(Floats)
                     ? Tensor(builder().bitcast(x.to(DType::F64), DType::I64))
                     : x.to(DType::I64);
  Tensor bit = positions(Expr(64), 0);
  Tensor parities = sum(words.unsqueeze(-1) >> bit, dims, keepdim) & 1;
  return sum(parities << bit, -1).to(DType::U64);
}

void addFingerprints(Table &table) {
  table.add("aten.hash_tensor(Tensor self, int[1] dim=[], *, bool "
            "keepdim=False, int mode=0)",
            hashOf);
  table.laidOut(
      "aten.allclose(Tensor self, Tensor other, float rtol=1e-05, float "
      "atol=1e-08, bool equal_nan=False)",
      [](ArrayRef<Object> arguments) -> Object {
        auto close = call("aten.isclose", arguments).as<Tensor>();
        return reduce(Combiner::Prod, close, reducedDims(close, {})).item();
      });
}

} // namespace thunderc::importer
