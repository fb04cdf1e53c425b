//===- Compaction.cpp - The elements under a mask -------------------------===//

#include "Operations/Indexing/Compaction.h"

#include "Operations/Along.h"

namespace thunderc::importer {

/// Threads count blocks of so many elements side by side.
constexpr int64_t blockSize = 2048;

Tensor truesBefore(const Tensor &mask) {
  auto before = [](const Tensor &counts) {
    return Tensor(builder().scan(Combiner::Sum, counts, counts.rank() - 1)) -
           counts;
  };
  Expr total = mask.numel(), blocks = ceilDiv(total, blockSize);
  if (provablyLessEqual(blocks, 4))
    return before(flattened(mask).to(DType::I64)).reshape(mask.shape());
  Tensor flags = fitted(flattened(mask), blocks * blockSize)
                     .reshape({blocks, blockSize})
                     .to(DType::I32);
  Tensor counts =
      before(flags) + before(sum(flags, 1).to(DType::I64)).unsqueeze(1);
  return flattened(counts).slice(0, 0, total).reshape(mask.shape());
}

Tensor countTrues(const Tensor &mask) {
  return sum(mask.to(DType::I64), reducedDims(mask, {}));
}

/// The row-major positions of the true elements, and then those of the others.
static Tensor truesFirst(const Tensor &mask) {
  Tensor flags = flattened(mask), own = positions(flags.shape(), 0);
  Tensor before = truesBefore(flags);
  return builder().scatterDistinct(
      fullLike(own, 0), own,
      where(flags, before, countTrues(flags) + own - before).value());
}

Tensor findTrues(const Tensor &mask) {
  Tensor order = truesFirst(mask);
  Expr count = sizeFromData(countTrues(mask), {0, mask.numel().range().max});
  return builder().reindex(order, count, Expr::axis(0, count));
}

static Tensor pick(const Tensor &x, const Tensor &places) {
  return selectAlong(flattened(x), 0, places);
}

/// A row of coordinates for each of the row-major `places`.
static Tensor coordinates(ArrayRef<Expr> shape, const Tensor &places) {
  Tensors rows{full({0, places.numel()}, 0, DType::I64)};
  Tensor rest = places.unsqueeze(0);
  for (const Expr &size : llvm::reverse(shape)) {
    Tensor outer =
        &size == shape.begin() ? Tensor(0) : apply(Function::Div, {rest, size});
    rows.insert(rows.begin(), rest - outer * size);
    rest = outer;
  }
  return cat(rows, 0).transpose(0, 1);
}

/// Eager's is stored column by column.
static Tensor nonzero(Tensor x) {
  Tensor found = coordinates(x.shape(), findTrues(x.to(DType::Bool)));
  return contiguousCopy(found.transpose(0, 1)).transpose(0, 1);
}

Tensors locateTrues(const Tensor &mask) {
  Tensor found = nonzero(atLeast1d(mask));
  return llvm::map_to_vector<2>(
      dimRange(0, atLeast1d(mask).rank()),
      [&](int64_t dim) { return found.select(1, dim); });
}

/// The first `count` of truesFirst, and whether each is one of the true ones.
static std::pair<Tensor, Tensor> firstTrues(const Tensor &mask,
                                            const Expr &count) {
  require(demandAtMost(0, count), "the size {0} is negative", count);
  Tensor own = positions(count, 0);
  return {pick(truesFirst(mask), own), own < countTrues(mask)};
}

static Tensor maskedSelect(Tensor x, Tensor mask) {
  require(mask.is(Bools), "expected a boolean mask, but got dtype {0}",
          mask.dtype());
  Exprs shape = broadcastShape({x, mask});
  return pick(x.expand(shape), findTrues(mask.expand(shape)));
}

void addCompaction(Table &table) {
  table.laidOut("aten.nonzero|aten.argwhere(Tensor self)", nonzero);
  table.laidOut("aten.nonzero_numpy(Tensor self)", locateTrues);
  table.add(
      "aten.nonzero_static(Tensor self, *, SymInt size, int fill_value=-1)",
      [](Tensor x, Expr count, int64_t fill) {
        auto [places, isTrue] = firstTrues(x.to(DType::Bool), count);
        return where(isTrue.unsqueeze(1), coordinates(x.shape(), places), fill);
      });
  table.add("aten.masked_select(Tensor self, Tensor mask)", maskedSelect);
  table.add("aten.masked_scatter_backward(Tensor grad_output, Tensor mask, "
            "SymInt[] sizes)",
            [](Tensor grad, Tensor mask, Exprs sizes) {
              auto [places, isTrue] =
                  firstTrues(mask.expand(grad.shape()), product(sizes));
              return where(isTrue, pick(grad, places), 0).reshape(sizes);
            });
}

} // namespace thunderc::importer
