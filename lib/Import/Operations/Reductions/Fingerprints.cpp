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
  // One sum counts every so many bits, which leaves room for its carries.
  auto count = static_cast<uint64_t>(product(sizesAlong(x, dims)).range().max);
  int64_t spacing = std::max(llvm::bit_width(count), 1), counted = 0;
  for (int64_t bit = 0; bit < 64; bit += spacing)
    counted |= static_cast<int64_t>(uint64_t{1} << bit);
  Tensor masks = Tensor(counted) << positions(Expr(spacing), 0);
  return sum(sum(words.unsqueeze(-1) & masks, dims, keepdim) & masks, -1)
      .to(DType::U64);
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
