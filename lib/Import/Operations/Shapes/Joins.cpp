//===- Joins.cpp - Tensors put side by side, or repeated ------------------===//

#include "Operations/Along.h"

namespace thunderc::importer {

static Tensor concatenate(Tensors given, int64_t dim) {
  DType dtype = commonType(given);
  // For historical reasons, a tensor of shape [0] may join any others.
  Tensors pieces;
  for (auto [k, piece] : llvm::enumerate(given)) {
    require(piece.rank() > 0,
            "zero-dimensional tensor (at position {0}) cannot be concatenated",
            k);
    if (piece.rank() > 1 || piece.size(0) != 0)
      pieces.push_back(piece.to(dtype));
  }
  return builder().layout(pieces.empty() ? full(Expr(0), 0, dtype)
                                         : cat(pieces, dim),
                          LayoutRule::AllSuggest, valuesOf(given));
}

static Tensor concatenateEach(const Tensors &pieces, int64_t dim,
                              function_ref<Tensor(Tensor)> change) {
  return concatenate(llvm::map_to_vector<2>(pieces, change), dim);
}

static Tensor stack(Tensors pieces, int64_t dim) {
  require(!pieces.empty(), "expected a non-empty list of tensors");
  Tensor first = pieces.front();
  for (auto [k, piece] : llvm::enumerate(pieces))
    require(demandEqual(piece.shape(), first.shape()),
            "each tensor must have equal size, but got {0} at entry 0 and {1} "
            "at entry {2}",
            first.shape(), piece.shape(), k);
  dim = wrapDim(dim, first.rank() + 1);
  Tensor stacked =
      concatenateEach(pieces, dim, [&](Tensor x) { return x.unsqueeze(dim); });
  if (dim == first.rank())
    return stacked;
  // Eager joins along the existing dimension, and then splits it.
  Tensor joined = stacked.reshape(
      replaced(first.shape(), dim, first.size(dim) * std::ssize(pieces)));
  return Tensor(
             builder().layout(joined, LayoutRule::AllSuggest, valuesOf(pieces)))
      .reshape(stacked.shape());
}

static Tensor repeat(Tensor x, Exprs counts) {
  require(std::ssize(counts) >= x.rank(),
          "the repeats {0} cannot be fewer than the tensor's {1} dimensions",
          counts, x.rank());
  x = keepDims(x, dimRange(0, std::ssize(counts) - x.rank()),
               std::ssize(counts));
  for (auto [dim, count] : llvm::enumerate(counts)) {
    require(demandAtMost(0, count), "the repeats {0} cannot be negative",
            counts);
    if (count == 1)
      continue;
    Exprs copies(x.shape());
    copies.insert(copies.begin() + dim, count);
    x = Tensor(builder().broadcastOver(x, copies, dim))
            .reshape(replaced(x.shape(), dim, x.size(dim) * count));
  }
  return x;
}

static Tensor repeatEach(Tensor x, Expr count, MaybeInt given,
                         std::optional<Expr> expected) {
  x = given ? x : flattened(x);
  require(x.rank() > 0, "a 0-d tensor has no dimension to repeat along");
  int64_t dim = wrapDim(given.value_or(0), x.rank());
  require(demandAtMost(0, count), "repeats cannot be negative, but is {0}",
          count);
  Expr total = x.size(dim) * count;
  require(demandEqual(expected.value_or(total), total),
          "invalid output_size, expected {0} but got {1}", total,
          expected.value_or(total));
  Tensor apart = x.unsqueeze(dim + 1);
  return apart.expand(replaced(apart.shape(), dim + 1, count))
      .reshape(replaced(x.shape(), dim, total));
}

/// Position k, `counts[k]` times over.
static Tensor repeatedPositions(Tensor counts, std::optional<Expr> total) {
  require(counts.rank() == 1, "repeats must be a vector, but has shape {0}",
          counts.shape());
  requireIndexType(counts);
  if (counts.numel() == 0)
    return counts;
  Tensor wide = counts.to(DType::I64), actual = sum(wide, 0);
  builder().check(wide >= 0, FailureKind::Assertion,
                  "repeats cannot be negative, but one is {}", wide);
  if (!total)
    total = sizeFromData(actual);
  builder().check(actual == *total, FailureKind::Assertion,
                  "the repeats sum to {}, but output_size is " + spelt(*total),
                  actual);
  return countPassed(builder().scan(Combiner::Sum, wide, 0), *total)
      .to(counts.dtype());
}

static Tensor repeatEachBy(Tensor x, Tensor counts, MaybeInt given,
                           std::optional<Expr> total) {
  x = given ? x : flattened(x);
  require(x.rank() > 0, "a 0-d tensor has no dimension to repeat along");
  int64_t dim = wrapDim(given.value_or(0), x.rank());
  return selectAlong(
      x, dim,
      repeatedPositions(counts.expand(x.size(dim)), total).to(DType::I64));
}

static Tensors meshgrid(Tensors vectors, StringRef indexing) {
  require(!vectors.empty(), "expected a non-empty list of tensors");
  require(indexing == "ij" || indexing == "xy",
          "indexing must be 'xy' or 'ij', but got '{0}'", indexing);
  Ints dims = dimRange(0, std::ssize(vectors));
  if (indexing == "xy" && dims.size() > 1)
    std::swap(dims[0], dims[1]);
  Exprs shape(dims.size());
  for (auto [vector, dim] : llvm::zip_equal(vectors, dims)) {
    require(vector.rank() <= 1 && vector.dtype() == vectors[0].dtype(),
            "expected 0-d or 1-d tensors of one dtype, but got {0}",
            vector.describe());
    shape[dim] = vector.numel();
  }
  for (auto [vector, dim] : llvm::zip_equal(vectors, dims))
    vector = spread(vector, shape, dim);
  return vectors;
}

static Tensor cartesianProduct(Tensors vectors) {
  for (const Tensor &vector : vectors)
    require(vector.rank() == 1, "expected a 1-d tensor, but got shape {0}",
            vector.shape());
  if (vectors.size() == 1)
    return vectors.front();
  return stack(llvm::map_to_vector<2>(meshgrid(vectors, "ij"), flattened), 1);
}

static Tensor raised(const char *operation, const Tensor &x) {
  return call(operation, {x}).as<Tensor>();
}

static Tensor blockDiagonal(Tensors blocks) {
  if (blocks.empty())
    return full({1, 0}, 0, DType::F32);
  DType dtype = commonType(blocks);
  Expr before = 0, after = 0;
  for (Tensor &block : blocks) {
    require(block.rank() <= 2, "expected at most 2 dimensions, but got {0}",
            block.rank());
    block = raised("aten.atleast_2d", block).to(dtype);
    after += block.size(1);
  }
  for (Tensor &block : blocks) {
    Expr width = block.size(1);
    after += -width;
    block = builder().pad(block, full({}, 0, dtype), {0, before}, {0, after},
                          {0, 0});
    before += width;
  }
  return cat(blocks, 0);
}

static void addStacks(Table &table) {
  table.laidOut("aten.stack(Tensor[] tensors, int dim=0)", stack);
  table.laidOut("aten.hstack(Tensor[] tensors)", [](Tensors pieces) {
    return concatenateEach(pieces, !pieces.empty() && pieces[0].rank() > 1,
                           atLeast1d);
  });
  table.laidOut("aten.vstack|aten.row_stack(Tensor[] tensors)",
                [](Tensors pieces) {
                  return concatenateEach(
                      pieces, 0, std::bind_front(raised, "aten.atleast_2d"));
                });
  table.laidOut("aten.dstack(Tensor[] tensors)", [](Tensors pieces) {
    return concatenateEach(pieces, 2,
                           std::bind_front(raised, "aten.atleast_3d"));
  });
  table.laidOut("aten.column_stack(Tensor[] tensors)", [](Tensors pieces) {
    return concatenateEach(pieces, 1, [](Tensor x) { return padRank(x, 2); });
  });
}

static void addRepeats(Table &table) {
  table.add("aten.repeat(Tensor self, SymInt[] repeats)", repeat);
  table.add("aten.tile(Tensor self, SymInt[] dims)",
            [](Tensor x, Exprs counts) {
              while (std::ssize(counts) < x.rank())
                counts.insert(counts.begin(), 1);
              return repeat(x, counts);
            });
#define OPTIONS "int? dim=None, *, SymInt? output_size=None)"
  table.add(
      "aten.repeat_interleave.self_int(Tensor self, SymInt repeats, " OPTIONS,
      repeatEach);
  table.add("aten.repeat_interleave.self_Tensor(Tensor self, Tensor "
            "repeats, " OPTIONS,
            repeatEachBy);
#undef OPTIONS
  table.add("aten.repeat_interleave.Tensor(Tensor repeats, *, SymInt? "
            "output_size=None)",
            repeatedPositions);
}

void addJoins(Table &table) {
  table.laidOut("aten.cat|aten.concat|aten.concatenate|prims.cat(Tensor[] "
                "tensors, int dim=0)",
                concatenate);
  addStacks(table);
  addRepeats(table);
  table.view("aten.meshgrid.{default,indexing}(Tensor[] tensors, *, str "
             "indexing='ij')",
             meshgrid);
  table.laidOut("aten.cartesian_prod(Tensor[] tensors)", cartesianProduct);
  table.add("aten.block_diag(Tensor[] tensors)", blockDiagonal);
}

} // namespace thunderc::importer
