//===- Batches.cpp - Collecting tensors and elements into rows ------------===//

#include "Operations/Along.h"
#include "Operations/Requirements.h"

#include "thunderc/Prims/Limits.h"

namespace thunderc::importer {

/// Pads `dim` to `size`, at its end or at its start.
static Tensor padTo(const Tensor &x, int64_t dim, const Expr &size,
                    const Tensor &fill, bool atStart = false) {
  Exprs none(x.rank(), 0), added = replaced(none, dim, size - x.size(dim));
  return withSizes(builder().pad(x, checkedCast(fill, x.dtype()),
                                 atStart ? added : none, atStart ? none : added,
                                 none),
                   replaced(x.shape(), dim, size));
}

static Tensor padSequences(Tensors sequences, bool batchFirst, Tensor fill,
                           StringRef side) {
  require(!sequences.empty(), "expected at least one tensor");
  require(side == "left" || side == "right",
          "padding_side must be 'left' or 'right', but is '{0}'", side);
  Expr longest = 0;
  for (const Tensor &x : sequences) {
    require(x.rank() > 0, "a sequence must have at least one dimension");
    longest = max(longest, x.size(0));
  }
  DType dtype = sequences[0].dtype();
  for (Tensor &x : sequences)
    x = padTo(x.to(dtype), 0, longest, fill, side == "left")
            .unsqueeze(!batchFirst);
  return cat(sequences, !batchFirst);
}

/// Row k has chunk k of every tensor, padded with zeros and flattened.
static Tensor joinChunks(Tensors pieces, int64_t dim, int64_t chunks) {
  require(!pieces.empty(), "expected at least one tensor");
  require(chunks > 0, "num_chunks must be positive, but is {0}", chunks);
  const Tensor &first = pieces[0];
  if (llvm::all_of(pieces,
                   [&](const Tensor &x) { return x.rank() == first.rank(); }))
    dim = wrapDim(dim, first.rank());
  Tensors rows;
  for (const Tensor &x : pieces) {
    requireSameDType(first, {x});
    require(dim >= 0 && dim < x.rank() && demandElements(x.shape()) &&
                demandEqual(x.shape().take_front(dim),
                            first.shape().take_front(dim)),
            "expected non-empty tensors that have a dimension {0} and agree "
            "before it, but got shapes {1} and {2}",
            dim, first.shape(), x.shape());
    Expr each = ceilDiv(x.size(dim), chunks);
    Exprs shape(x.shape().take_front(dim));
    shape.append({chunks, each * product(x.shape().drop_front(dim + 1))});
    rows.push_back(padTo(x, dim, each * chunks, 0).reshape(shape));
  }
  return cat(rows, dim + 1);
}

/// The subsets of `count` elements, in lexicographic order. Counted from the
/// end, a subset's number is a sum of one binomial coefficient for each member.
static Tensor combinations(Tensor x, int64_t count, bool repeats) {
  requireRank("the input", x, 1, 1);
  require(count >= 0, "r must not be negative, but is {0}", count);
  if (count == 0)
    return full(Expr(0), 0, x.dtype());
  // Eager builds a grid of n^r elements. Within that limit, no binomial wraps.
  require(
      count <= limits::elementsLog2 &&
          demandAtMost(x.size(0), int64_t{1} << limits::elementsLog2 / count),
      "{0} elements to the power of r = {1} are too many", x.size(0).str(),
      count);
  // The formula of the result's size doubles in length with each member.
  require(x.size(0).isConstant() || count <= 8,
          "r may be at most 8 for a symbolic length, but is {0}; give the "
          "length one value with --dim",
          count);
  // Adding k to member k makes repeated members distinct.
  Expr pool = x.size(0) + (repeats ? count - 1 : 0), total = 1;
  Tensor candidates = positions(pool, 0);
  Tensors binomials{fullLike(candidates, 1)};
  for (int64_t k = 0; k < count; ++k) {
    total = floorDiv(total * (pool - k), k + 1);
    binomials.push_back(
        apply(Function::Div, {binomials.back() * (candidates - k), k + 1}));
  }
  if (total == 0)
    return full({0, count}, 0, x.dtype());
  Tensor rest = (total - 1) - positions(total, 0);
  Tensors members;
  for (int64_t k = 0; k < count; ++k) {
    const Tensor &numbers = binomials[count - k];
    Tensor fromEnd = searchSorted(numbers, rest, /*right=*/true) - 1;
    rest = rest - selectAlong(numbers, 0, fromEnd);
    members.push_back(
        selectAlong(x, 0, (pool - 1 - (repeats ? k : 0)) - fromEnd)
            .unsqueeze(1));
  }
  return cat(members, 1);
}

void addBatches(Table &table) {
  table.add("aten.pad_sequence(Tensor[] sequences, bool batch_first=False, "
            "float padding_value=0.0, str padding_side='right')",
            padSequences);
  table.add("aten._chunk_cat(Tensor[] tensors, int dim, int num_chunks)",
            joinChunks);
  table.add(
      "aten.combinations(Tensor self, int r=2, bool with_replacement=False)",
      combinations);
  table.add("aten._shape_as_tensor(Tensor self)",
            [](Tensor x) { return vectorOf(x.shape()); });
  table.add("aten._dim_arange(Tensor like, int dim)",
            [](Tensor x, int64_t dim) { return positions(x.size(dim), 0); });
}

} // namespace thunderc::importer
