//===- Windows.cpp - Sliding windows, and im2col and col2im ---------------===//

#include "Operations/Layers/Windows.h"

namespace thunderc::importer {

Windows::Windows(int64_t rank, ArrayRef<Expr> sizes, ArrayRef<int64_t> strides,
                 ArrayRef<Expr> padding, ArrayRef<int64_t> dilations) {
  auto checked = [&](StringRef name, auto values, int64_t least) {
    for (const Expr &value : Exprs(values.begin(), values.end()))
      require(demandAtMost(least, value) &&
                  !provablyLess(std::numeric_limits<int32_t>::max(), value),
              "{0} must be at least {1} and fit in 32 bits, but got {2}", name,
              least, values);
    return perDimension(name, values, rank);
  };
  auto allSizes = checked("kernel_size", sizes, 1);
  auto allStrides = checked("stride", strides, 1);
  auto allPadding = checked("padding", padding, 0);
  auto allDilations = checked("dilation", dilations, 1);
  for (int64_t dim = 0; dim < rank; ++dim)
    list.push_back(
        {allSizes[dim], allStrides[dim], allPadding[dim], allDilations[dim]});
}

Exprs Windows::sizes() const {
  return llvm::map_to_vector<4>(list, std::mem_fn(&Window::size));
}

Exprs Windows::counts(ArrayRef<Expr> shape, bool ceilMode) const {
  Exprs result;
  for (auto [window, size] : llvm::zip_equal(list, shape.take_back(rank()))) {
    Expr slack = size + 2 * window.padding - window.span();
    // A window that overhangs must still start before the input's end.
    result.push_back(ceilMode
                         ? min(ceilDiv(slack, window.stride) + 1,
                               ceilDiv(size + window.padding, window.stride))
                         : floorDiv(slack, window.stride) + 1);
    require(demandLess(0, result.back()),
            "a kernel that spans {0} is greater than the padded size {1} of an "
            "input of shape {2}",
            window.span(), size + 2 * window.padding, shape);
  }
  return result;
}

Windows Windows::within(ArrayRef<Expr> shape) const {
  Windows cut = *this;
  for (auto [window, size] : llvm::zip_equal(cut.list, shape.take_back(rank())))
    if (Expr reach = ceilDiv(size + window.padding, window.dilation);
        provablyLess(0, reach) && provablyLess(reach, window.size))
      window.size = reach;
  return cut;
}

Tensor Windows::unfold(const Tensor &x, ArrayRef<Expr> counts,
                       const Tensor &fill) const {
  int64_t first = x.rank() - rank();
  Exprs shape = withLast(x.shape(), counts);
  shape.append(sizes());
  Exprs axes = axesOf(shape), indices(axes.begin(), axes.begin() + first);
  Exprs none(x.rank(), 0), low = none, high = none;
  for (auto [k, window] : llvm::enumerate(list)) {
    size_t dim = first + k;
    Expr end = (counts[k] - 1) * window.stride + window.span();
    low[dim] = window.padding;
    high[dim] = max(end - window.padding - x.shape()[dim], 0);
    indices.push_back(axes[dim] * window.stride +
                      axes[dim + rank()] * window.dilation);
  }
  return builder().reindex(
      builder().pad(x, fill.to(x.dtype()), low, high, none), shape, indices);
}

// Position p of the padded input lies in window `p / stride - t`, at offset
// `p % stride + t * stride`, for as many rounds t as a window spans strides.
// Zeros stand for the windows and offsets that do not exist.
Tensor Windows::fold(const Tensor &windows, ArrayRef<Expr> inputSizes) const {
  int64_t first = windows.rank() - 2 * rank();
  Exprs shape(windows.shape().take_front(first));
  llvm::append_range(shape, inputSizes);
  for (const Window &window : list)
    shape.push_back(ceilDiv(window.span(), window.stride));
  Exprs axes = axesOf(shape), indices = axes;
  Exprs low(windows.rank(), 0), high = low, interior = low;
  for (auto [k, window] : llvm::enumerate(list)) {
    size_t which = first + k, offset = which + rank();
    Expr position = axes[which] + window.padding;
    const Expr &rounds = shape[offset];
    low[which] = rounds - 1;
    high[which] = max(ceilDiv(inputSizes[k] + window.padding, window.stride) -
                          windows.shape()[which],
                      0);
    high[offset] = rounds * window.stride - window.span();
    interior[offset] = window.dilation - 1;
    indices[which] =
        floorDiv(position, window.stride) - axes[offset] + low[which];
    indices[offset] =
        mod(position, window.stride) + axes[offset] * window.stride;
  }
  Tensor padded = builder().pad(windows, Tensor(0).to(windows.dtype()), low,
                                high, interior);
  return sum(builder().reindex(padded, shape, indices), dimRange(-rank(), 0));
}

/// Exchanges the windows' positions and the positions within them.
static Tensor swapRoles(const Tensor &x) {
  return x.transpose(-4, -2).transpose(-3, -1);
}

static Tensor imageToColumns(Tensor x, Exprs sizes, Ints dilations,
                             Exprs padding, Ints strides) {
  requireImages(x, 2);
  Windows windows(2, sizes, strides, padding, dilations);
  Exprs counts = windows.counts(x.shape());
  return swapRoles(windows.unfold(x, counts))
      .reshape(
          withLast(x.shape().drop_back(),
                   {x.size(-3) * product(windows.sizes()), product(counts)}));
}

static Tensor columnsToImage(Tensor x, Exprs imageSizes, Exprs sizes,
                             Ints dilations, Exprs padding, Ints strides) {
  requireImages(x, 1);
  require(imageSizes.size() == 2, "expected an output_size of 2, but got {0}",
          imageSizes);
  Windows windows(2, sizes, strides, padding, dilations);
  Exprs counts = windows.counts(imageSizes);
  Expr area = product(windows.sizes());
  require(demandDivides(area, x.size(-2)) &&
              demandEqual(x.size(-1), product(counts)),
          "expected a multiple of {0} rows, and a column for each of {1} "
          "windows, but got shape {2}",
          area, counts, x.shape());
  Exprs shape = withLast(x.shape().drop_back(), floorDiv(x.size(-2), area));
  shape.append(windows.sizes());
  shape.append(counts);
  return windows.fold(swapRoles(x.reshape(shape)), imageSizes);
}

void addWindows(Table &table) {
#define WINDOWS                                                                \
  "int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride)"
  table.add("aten.im2col(Tensor self, " WINDOWS, imageToColumns);
  table.add("aten.col2im(Tensor self, SymInt[2] output_size, " WINDOWS,
            columnsToImage);
#undef WINDOWS
}

} // namespace thunderc::importer
