//===- Indexing.cpp - Reading and writing through tensors of indices ------===//
//
// This is NumPy's "advanced indexing", and its relatives that take a mask.
//
//===----------------------------------------------------------------------===//

#include "Operations/Along.h"
#include "Operations/Indexing/Compaction.h"

namespace thunderc::importer {
namespace {

/// An index tensor, or none, for each of the leading dimensions.
using Key = SmallVector<std::optional<Tensor>, 2>;

/// The elements that `x[key]` names.
struct Selection {
  Selection(const Tensor &x, Key key, bool checks = true);

  Exprs shape;
  /// For each dimension of `x`, a tensor of that shape.
  SmallVector<mlir::Value> indices;
  /// The operands that eager's loop over the selection has.
  Tensors models;
};

bool isMask(const std::optional<Tensor> &index) {
  return index && (index->is(Bools) || index->dtype() == DType::U8);
}

void requireMaskFits(const Tensor &x, int64_t first, const Tensor &mask) {
  require(first + mask.rank() <= x.rank() &&
              demandEqual(mask.shape(), x.shape().slice(first, mask.rank())),
          "the shape of the mask {0} does not match the shape of the indexed "
          "tensor {1} from dimension {2}",
          mask.shape(), x.shape(), first);
}

/// Replaces each mask by the positions of its true elements.
Key withoutMasks(const Tensor &x, const Key &key) {
  Key result;
  for (const std::optional<Tensor> &index : key) {
    if (!index || !isMask(index)) {
      result.push_back(index);
      continue;
    }
    requireMaskFits(x, std::ssize(result), *index);
    require(index->rank() > 0, "a 0-d mask is not supported");
    llvm::append_range(result, locateTrues(*index));
  }
  return result;
}

Selection::Selection(const Tensor &x, Key key, bool checks) {
  checks &=
      !llvm::all_of(key, [](auto &index) { return !index || isMask(index); });
  key = withoutMasks(x, key);
  require(std::ssize(key) <= x.rank(),
          "too many indices for a tensor of dimension {0} (got {1})", x.rank(),
          key.size());
  key.resize(x.rank());
  Ints indexed;
  Exprs common;
  for (auto [dim, index] : llvm::enumerate(key))
    if (index) {
      requireIndexType(*index);
      indexed.push_back(static_cast<int64_t>(dim));
      common = broadcastShape(common, index->shape());
    } else {
      shape.push_back(x.shape()[dim]);
    }
  require(!indexed.empty(), "at least one index must be provided");

  // The indices' dimensions replace adjacent ones, and otherwise come first.
  bool adjacent = indexed.back() - indexed.front() < std::ssize(indexed);
  int64_t first = adjacent ? indexed.front() : 0;
  shape.insert(shape.begin() + first, common.begin(), common.end());
  Ints inserted = dimRange(first, first + std::ssize(common));
  Exprs narrow(shape.size(), 1), axes = viewAxes(shape), steps;
  llvm::copy(common, narrow.begin() + first);

  int64_t next = 0;
  for (auto [index, size] : llvm::zip_equal(key, x.shape())) {
    if (!index) {
      next += next == first ? std::ssize(common) : 0;
      steps.push_back(axes[next]);
      indices.push_back(positions(shape, next++));
      continue;
    }
    require(size != 0 || demandEqual(product(common), 0),
            "index is out of bounds for dimension with size 0");

    steps.push_back(0);
    models.push_back(index->expand(common).reshape(narrow));
    Tensor wide = index->to(DType::I64);
    wide = checks && product(shape) != 0
               ? checkedIndex(wide, size, /*wrapNegative=*/true)
               : where(wide < 0, wide + size, wide);
    indices.push_back(
        builder().broadcastInDim(wide.expand(common), shape, inserted));
  }
  models.insert(models.begin(), builder().reindex(x, shape, steps));
}

Tensor index(Tensor x, Key key) {
  Selection selection(x, key);
  return elementwiseLayout(
      builder().gather(x, selection.shape, selection.indices),
      selection.models);
}

/// `x[:, mask] = values`, where the mask's dimensions begin at `first`.
Tensor putWhere(const Tensor &x, int64_t first, Tensor mask, Tensor values,
                bool accumulate) {
  mask = mask.to(DType::Bool);
  int64_t end = first + mask.rank();
  requireMaskFits(x, first, mask);
  int64_t fromEnd = end - x.rank() - 1;
  Expr rows = values.rank() >= -fromEnd ? values.size(fromEnd) : 1;
  Exprs selected(x.shape().take_front(first));
  selected.push_back(rows);
  llvm::append_range(selected, x.shape().drop_front(end));
  values = values.expand(selected);

  Tensor row = full(mask.numel(), 0, DType::I64);
  if (rows != 1) {
    Tensor count = countTrues(mask);
    builder().check(count == rows, FailureKind::Index,
                    "shape mismatch: the mask selects {} elements, but there "
                    "are values for " +
                        spelt(rows),
                    count);
    row = flattened(truesBefore(mask));
  }
  if (rows == 0)
    return x;
  Tensor spreadOut = selectAlong(values, first, row).reshape(x.shape());
  return where(builder().broadcastInDim(mask, x.shape(), dimRange(first, end)),
               accumulate ? x + spreadOut : spreadOut, x);
}

Tensor put(Tensor x, Key key, Tensor values, bool accumulate) {
  values = values.isNumber() ? checkedCast(values, x.dtype()) : values;
  require(values.dtype() == x.dtype(),
          "the source and destination dtypes must match, but got {0} and {1}",
          values.dtype(), x.dtype());
  auto *mask = llvm::find_if(key, isMask);
  if (mask != key.end() &&
      llvm::count_if(key, std::mem_fn(&Key::value_type::has_value)) == 1)
    return layoutLike(
        putWhere(x, mask - key.begin(), mask->value(), values, accumulate), x);
  Selection selection(x, key);
  return builder().scatter(x, values.expand(selection.shape), selection.indices,
                           accumulate ? std::optional(Combiner::Sum)
                                      : std::nullopt);
}

Tensor maskedIndex(Tensor x, Tensor mask, Key key, Tensor fill) {
  Selection selection(x, key, /*checks=*/false);
  return where(mask.to(DType::Bool),
               builder().gather(x, selection.shape, selection.indices),
               fill.to(x.dtype()));
}

Tensor maskedAccumulate(Tensor x, Tensor mask, Key key, Tensor values) {
  Selection selection(x, key, /*checks=*/false);
  return builder().scatter(
      x, where(mask.to(DType::Bool), values, false).expand(selection.shape),
      selection.indices, Combiner::Sum);
}

Tensor maskedScatter(Tensor x, Tensor mask, Tensor source) {
  require(mask.is(Bools), "expected a boolean mask, but got dtype {0}",
          mask.dtype());
  require(
      source.dtype() == x.dtype(),
      "expected self and source to have the same dtype, but got {0} and {1}",
      x.dtype(), source.dtype());
  mask = mask.expand(broadcastShape({x, mask}));
  Tensor count = countTrues(mask);
  builder().check(count <= source.numel(), FailureKind::Index,
                  "the mask has {} ones, which is out of range for a source "
                  "with " +
                      source.numel().str() + " elements",
                  count);
  if (source.numel() == 0)
    return x.expand(mask.shape());
  return where(mask,
               builder().gather(flattened(source), mask.shape(),
                                truesBefore(mask).value()),
               x);
}

void requireLong(const Tensor &index) {
  require(index.dtype() == DType::I64,
          "expected dtype torch.int64 for the index, but got {0}",
          index.dtype());
}

Tensor putFlat(Tensor x, Tensor index, Tensor source, bool accumulate) {
  requireLong(index);
  require(demandEqual(source.numel(), index.numel()),
          "expected source and index to have the same number of elements, but "
          "got {0} and {1}",
          source.numel(), index.numel());
  return layoutLike(
      put(flattened(x), {flattened(index)}, flattened(source), accumulate)
          .reshape(x.shape()),
      x);
}

} // namespace

void addIndexing(Table &table) {
  table.laidOut("aten.index.Tensor|aten._unsafe_index.Tensor(Tensor self, "
                "Tensor?[] indices)",
                index);
  table.laidOut("aten.index_put|aten._unsafe_index_put|aten._index_put_impl("
                "Tensor self, Tensor?[] indices, Tensor values, bool "
                "accumulate=False, bool unsafe=False)",
                put);
  table.laidOut("aten._unsafe_masked_index_put_accumulate(Tensor self, Tensor "
                "mask, Tensor?[] indices, Tensor values)",
                maskedAccumulate);
  table.add("aten._unsafe_masked_index(Tensor self, Tensor mask, Tensor?[] "
            "indices, Scalar fill)",
            maskedIndex);
  table.add("aten.masked_scatter(Tensor self, Tensor mask, Tensor source)",
            maskedScatter);
  table.add("aten.take(Tensor self, Tensor index)",
            [](Tensor x, Tensor places) {
              requireLong(places);
              return index(flattened(x), {places});
            });
  table.laidOut("aten.put(Tensor self, Tensor index, Tensor source, bool "
                "accumulate=False)",
                putFlat);
}

} // namespace thunderc::importer
