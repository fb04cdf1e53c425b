//===- Rearrangements.cpp - Flips, rolls, shuffles, borders, triangles ----===//

#include "Operations/Along.h"

namespace thunderc::importer {

static void requireRank(const Tensor &x, int64_t least) {
  require(x.rank() >= least,
          "expected a tensor with at least {0} dimensions, but got shape {1}",
          least, x.shape());
}

static Tensor flip(Tensor x, Ints dims) {
  return layoutLike(builder().flip(x, wrapDims(dims, x.rank())), x);
}

static Tensor rotate(Tensor x, int64_t turns, Ints dims) {
  require(dims.size() == 2, "expected 2 rotation dims, but got {0}", dims);
  requireRank(x, 2);
  dims = wrapDims(dims, x.rank());
  switch (turns & 3) {
  case 0:
    return contiguousCopy(x);
  case 2:
    return flip(x, dims);
  default:
    return flip(x, {dims[(turns & 3) == 1]}).transpose(dims[0], dims[1]);
  }
}

static Tensor roll(Tensor x, Exprs shifts, Ints dims) {
  require(!shifts.empty(), "shifts are required");
  if (dims.empty() && shifts.size() == 1)
    return roll(flattened(x), shifts, {0}).reshape(x.shape());
  require(shifts.size() == dims.size(),
          "shifts and dimensions must align, but got {0} and {1}", shifts,
          dims);
  if (x.numel() == 0)
    return layoutLike(x, x);
  for (auto [shift, dim] : llvm::zip_equal(shifts, dims)) {
    Expr size = x.size(dim), start = mod(size - mod(shift, size), size);
    x = cat({x.slice(dim, start, size), x.slice(dim, 0, start)}, dim);
  }
  return x;
}

static Tensor padWithConstant(Tensor x, Exprs widths, Tensor value) {
  require(widths.size() % 2 == 0 && std::ssize(widths) <= 2 * x.rank(),
          "the length of pad must be even, and at most twice the {0} "
          "dimensions, but got {1}",
          x.rank(), widths);
  Exprs low(x.rank(), 0), high = low, none = low, shape(x.shape());
  Tensor cropped = x;
  for (int64_t k : dimRange(0, std::ssize(widths) / 2)) {
    int64_t dim = x.rank() - 1 - k;
    const Expr &before = widths[2 * k], &after = widths[2 * k + 1];
    cropped = cropped.slice(dim, -min(before, 0), x.size(dim) + min(after, 0));
    low[dim] = max(before, 0);
    high[dim] = max(after, 0);
    shape[dim] += before + after;
  }
  if (low == none && high == none)
    return layoutLike(cropped, cropped);
  Tensor padded =
      builder().pad(cropped, checkedCast(value, x.dtype()), low, high, none);
  // Where a width's sign is open, the prim's size is a sum of extremes.
  return suggestedLayout(withSizes(padded, shape), x);
}

/// For each element of a batch of matrices, which diagonal it is on.
static Tensor diagonalNumbers(ArrayRef<Expr> shape) {
  Exprs matrix(shape.take_back(2)), axes = axesOf(matrix);
  return builder().iota(matrix, axes[1] - axes[0]);
}

static Tensor embedDiagonal(Tensor x, int64_t offset, int64_t rowDim,
                            int64_t columnDim) {
  requireRank(x, 1);
  Expr low = max(offset, 0), high = -min(offset, 0);
  // Row k of the result holds element k of the padded vector.
  Tensor column = padWithConstant(x, {high, low}, 0).unsqueeze(-1);
  Exprs shape = replaced(column.shape(), x.rank(), column.size(-2));
  return call("aten.movedim", {where(diagonalNumbers(shape) == offset, column,
                                     full({}, 0, x.dtype())),
                               Ints{-2, -1}, Ints{rowDim, columnDim}})
      .as<Tensor>();
}

static Tensor diag(Tensor x, int64_t offset) {
  require(x.rank() == 1 || x.rank() == 2,
          "expected a 1-d or 2-d tensor, but got shape {0}", x.shape());
  return x.rank() == 1 ? embedDiagonal(x, offset, 0, 1)
                       : call("aten.diagonal", {x, offset}).as<Tensor>();
}

/// Splits the last three dimensions into `parts`, and joins those in `order`.
static Tensor shuffle(const Tensor &x, ArrayRef<Expr> parts, Ints order,
                      ArrayRef<Expr> sizes) {
  Exprs split{product(x.shape().drop_back(3))}, joined(x.shape().drop_back(3));
  llvm::append_range(split, parts);
  llvm::append_range(joined, sizes);
  return suggestedLayout(x.reshape(split).permute(order).reshape(joined), x);
}

static Expr divide(const Tensor &x, int64_t dim, const Expr &factor) {
  require(demandDivides(factor, x.size(dim)),
          "dimension {0} of shape {1} must be divisible by {2}",
          wrapDim(dim, x.rank()), x.shape(), factor);
  return floorDiv(x.size(dim), factor);
}

static void requireShuffle(const Tensor &x, int64_t factor) {
  requireRank(x, 3);
  require(factor > 0 && factor <= INT32_MAX,
          "expected a positive factor below 2^31, but got {0}", factor);
}

static Tensor shufflePixels(Tensor x, int64_t factor) {
  requireShuffle(x, factor);
  Expr channels = divide(x, -3, factor * factor);
  return shuffle(x, {channels, factor, factor, x.size(-2), x.size(-1)},
                 {0, 1, 4, 2, 5, 3},
                 {channels, x.size(-2) * factor, x.size(-1) * factor});
}

static Tensor unshufflePixels(Tensor x, int64_t factor) {
  requireShuffle(x, factor);
  Expr height = divide(x, -2, factor), width = divide(x, -1, factor);
  return shuffle(x, {x.size(-3), height, factor, width, factor},
                 {0, 1, 3, 5, 2, 4},
                 {x.size(-3) * factor * factor, height, width});
}

static Tensor shuffleChannels(Tensor x, int64_t groups) {
  requireShuffle(x, groups);
  Tensor grouped = x.reshape({x.size(0), groups, divide(x, 1, groups),
                              product(x.shape().drop_front(2))});
  return suggestedLayout(grouped.transpose(1, 2).reshape(x.shape()), x);
}

static void addDiagonals(Table &table) {
  auto triangle = [&](StringRef schema, Function keeps) {
    table.add(schema, [=](Tensor x, Tensor diagonal) {
      requireRank(x, 2);
      return where(apply(keeps, {diagonalNumbers(x.shape()), diagonal}), x,
                   full({}, 0, x.dtype()));
    });
  };
  triangle("aten.tril(Tensor self, SymInt diagonal=0)", Function::Le);
  triangle("aten.triu(Tensor self, SymInt diagonal=0)", Function::Ge);
  table.add("aten.diag_embed(Tensor self, int offset=0, int dim1=-2, int "
            "dim2=-1)",
            embedDiagonal);
  table.add("aten.diag(Tensor self, int diagonal=0)", diag);
  table.add(
      "aten.diagflat(Tensor self, int offset=0)",
      [](Tensor x, int64_t offset) { return diag(flattened(x), offset); });
  table.add("aten.trace(Tensor self)", [](Tensor x) {
    require(x.rank() == 2, "expected a matrix, but got shape {0}", x.shape());
    requireKind(x.dtype(), Numbers);
    return sum(diag(x, 0).to(accumulatorType(x)), 0);
  });
}

void addRearrangements(Table &table) {
  addDiagonals(table);
  table.laidOut("aten.flip|prims.rev(Tensor self, int[] dims)", flip);
  auto flipDim = [&](StringRef schema, int64_t dim) {
    table.laidOut(schema, [=](Tensor x) {
      requireRank(x, dim + 1);
      return flip(x, {dim});
    });
  };
  flipDim("aten.flipud(Tensor self)", 0);
  flipDim("aten.fliplr(Tensor self)", 1);
  table.laidOut("aten.rot90(Tensor self, int k=1, int[] dims=[0,1])", rotate);
  table.laidOut("aten.roll(Tensor self, SymInt[1] shifts, int[1] dims=[])",
                roll);
  table.laidOut("aten.constant_pad_nd(Tensor self, SymInt[] pad, Scalar "
                "value=0)",
                padWithConstant);
  table.laidOut("aten.pixel_shuffle(Tensor self, int upscale_factor)",
                shufflePixels);
  table.laidOut("aten.pixel_unshuffle(Tensor self, int downscale_factor)",
                unshufflePixels);
  table.laidOut("aten.channel_shuffle|aten.native_channel_shuffle(Tensor self, "
                "SymInt groups)",
                shuffleChannels);
}

} // namespace thunderc::importer
