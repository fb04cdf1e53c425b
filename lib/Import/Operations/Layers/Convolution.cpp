//===- Convolution.cpp - Convolutions and their gradients -----------------===//
//
// A convolution relates an image, a kernel and the responses of its windows.
// Each can be had from the other two, so three products serve the plain and the
// transposed operator and the gradients of both.
//
//===----------------------------------------------------------------------===//

#include "Operations/Layers/Contraction.h"
#include "Operations/Layers/Windows.h"

namespace thunderc::importer {

static Tensor convolve(const Labeled &a, const Labeled &b,
                       const std::string &result) {
  return contract(a, b, result, DotKind::Convolution);
}

namespace {

/// Labels: n batch, g group, c channel of the image, d channel of the response.
class Convolution {
public:
  Convolution(const Tensor &x, const Tensor &weight, const Ints &strides,
              const Exprs &padding, const Ints &dilations, bool transposed,
              const Exprs &outputPadding, int64_t groups);

  /// From the input to the result. These three give widened results.
  Tensor forward(const Tensor &x, const Tensor &weight) const {
    return transposed ? image(x, weight) : response(x, weight);
  }
  Tensor inputGradient(const Tensor &grad, const Tensor &weight) const {
    return transposed ? response(grad, weight) : image(grad, weight);
  }
  Tensor weightGradient(const Tensor &grad, const Tensor &x) const {
    return transposed ? kernel(grad, x) : kernel(x, grad);
  }
  Exprs resultShape() const { return transposed ? imageShape : responseShape; }

private:
  Tensor response(const Tensor &image, const Tensor &kernel) const {
    return fromChannelsLast(
        convolve(ofImage(image), ofKernel(kernel), "n" + places + "gd"),
        responseShape);
  }
  Tensor kernel(const Tensor &image, const Tensor &response) const {
    return convolve(ofResponse(response), ofImage(image), "gdc" + taps)
        .reshape(kernelShape);
  }
  Tensor image(const Tensor &response, const Tensor &kernel) const;
  /// The same for any windows, through a buffer of all their elements.
  Tensor foldedImage(const Tensor &response, const Tensor &kernel) const {
    Tensor columns =
        convolve(ofKernel(kernel), ofResponse(response), "ngc" + taps + places);
    for (int64_t dim = -windows.rank(); dim < 0; ++dim)
      columns = columns.transpose(dim, dim - windows.rank());
    return windows.fold(columns, ArrayRef(imageShape).drop_front(2))
        .reshape(imageShape);
  }

  /// Along a dimension, place q and *phase* r stand for element q * stride + r
  /// of the padded image. These phases are reached by the same number of taps.
  struct Phases {
    int64_t first, count, taps;
  };
  /// The places that lie wholly in the padding, and the number after them.
  std::pair<Expr, Expr> placesAlong(int64_t dim) const;
  /// [n, q, r, q, r..., g, c], with all phases of the dimensions not `chosen`.
  Tensor imageInPhases(const Tensor &response, const Tensor &kernel,
                       ArrayRef<Phases> chosen) const;

  /// Products put the channels last, which is how an intermediate then lies in
  /// memory. This views one in the usual order.
  static Tensor fromChannelsLast(Tensor x, Exprs shape) {
    std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
    x = x.reshape(shape);
    for (int64_t dim = x.rank() - 2; dim > 0; --dim)
      x = x.transpose(dim, dim + 1);
    return x;
  }
  Labeled ofImage(const Tensor &x) const {
    return {windows.unfold(split(x, 1), ArrayRef(responseShape).drop_front(2)),
            "ngc" + places + taps};
  }
  Labeled ofKernel(const Tensor &x) const {
    return {split(x, 0), "gdc" + taps};
  }
  Labeled ofResponse(const Tensor &x) const {
    return {split(x, 1), "ngd" + places};
  }
  Tensor split(const Tensor &x, int64_t dim) const {
    Exprs shape(x.shape());
    shape[dim] = floorDiv(shape[dim], groups);
    shape.insert(shape.begin() + dim, groups);
    return x.widen().reshape(shape);
  }

  Windows windows;
  bool transposed;
  int64_t groups;
  Exprs imageShape, kernelShape, responseShape;
  /// The labels for which window, and for where in it.
  std::string places, taps;
};

} // namespace

static ArrayRef<Expr> kernelSizes(const Tensor &weight) {
  requireRank("weight", weight, 3, 5);
  return weight.shape().drop_front(2);
}

Convolution::Convolution(const Tensor &x, const Tensor &weight,
                         const Ints &strides, const Exprs &padding,
                         const Ints &dilations, bool transposed,
                         const Exprs &outputPadding, int64_t groups)
    : windows(weight.rank() - 2, kernelSizes(weight), strides, padding,
              dilations),
      transposed(transposed), groups(groups), imageShape(x.shape()),
      kernelShape(weight.shape()), responseShape(x.shape()),
      places("xyz", windows.rank()), taps("uvw", windows.rank()) {
  requireRank("the input", x, weight.rank(), weight.rank());
  requireSameDType(x, {weight});
  require(groups > 0 && provablyDivides(groups, weight.size(0)) &&
              demandElements(weight.size(0)),
          "given groups={0}, expected the first size of the weight to be a "
          "positive multiple of it, but got shape {1}",
          groups, weight.shape());
  Expr channels = transposed ? weight.size(0) : weight.size(1) * groups;
  require(demandEqual(x.size(1), channels),
          "given groups={0} and a weight of shape {1}, expected the input {2} "
          "to have {3} channels, but got {4} channels instead",
          groups, weight.shape(), x.shape(), channels, x.size(1));
  // With no channels, the result has none either.
  if (!channels.isConstant())
    demandElements(channels);
  require(x.size(0) * x.size(1) == 0 || demandElements(x.shape().drop_front(2)),
          "only the batch or the channels may be empty, but got shape {0}",
          x.shape());
  if (!transposed) {
    responseShape = withLast(x.shape(), windows.counts(x.shape()));
    responseShape[1] = weight.size(0);
    return;
  }
  imageShape[1] = weight.size(1) * groups;
  for (auto [k, extra] : llvm::enumerate(perDimension<Expr>(
           "output_padding", outputPadding, windows.rank()))) {
    const Window &window = windows[static_cast<int64_t>(k)];
    require(provablyIndexes(extra, std::max(window.stride, window.dilation)),
            "output padding must be smaller than either stride or dilation, "
            "and not negative, but got {0}",
            outputPadding);
    Expr &size = imageShape[2 + k];
    size =
        (size - 1) * window.stride + window.span() - 2 * window.padding + extra;
    require(demandLess(0, size),
            "the output size {0} is too small, for an input of shape {1}", size,
            x.shape());
  }
}

std::pair<Expr, Expr> Convolution::placesAlong(int64_t dim) const {
  const Window &window = windows[dim];
  Expr fewestTaps = max(floorDiv(window.size, window.stride), 1);
  Expr skipped = min(floorDiv(window.padding, window.stride),
                     (fewestTaps - 1) * window.dilation);
  return {skipped,
          ceilDiv(imageShape[2 + dim] + window.padding, window.stride) -
              skipped};
}

Tensor Convolution::imageInPhases(const Tensor &response, const Tensor &kernel,
                                  ArrayRef<Phases> chosen) const {
  if (int64_t dim = std::ssize(chosen); dim < windows.rank()) {
    int64_t stride = windows[dim].stride;
    auto [fewest, longer] = std::div(*windows[dim].size.asConstant(), stride);
    Tensors pieces;
    for (Phases phases : {Phases{0, longer, fewest + 1},
                          Phases{longer, stride - longer, fewest}}) {
      SmallVector<Phases> more(chosen);
      more.push_back(phases);
      if (phases.count != 0)
        pieces.push_back(imageInPhases(response, kernel, more));
    }
    return cat(pieces, 2 + 2 * dim);
  }

  // Each phase is a plain convolution, by its own taps in reverse.
  Tensor filters = split(kernel, 0);
  Exprs filterShape(filters.shape().take_front(3)), shape{imageShape[0]};
  Exprs indices = axesOf(filterShape), sizes, padding, counts;
  Ints dilations;
  std::string filterLabels = "gdc", labels = "n";
  for (auto [dim, phases] : llvm::enumerate(chosen)) {
    const Window &window = windows[static_cast<int64_t>(dim)];
    auto [skipped, count] = placesAlong(static_cast<int64_t>(dim));
    Expr phase = Expr::axis(filterShape.size(), phases.count);
    Expr tap = Expr::axis(filterShape.size() + 1, phases.taps);
    indices.push_back(phases.first + phase +
                      (phases.taps - 1 - tap) * window.stride);
    filterShape.append({phases.count, phases.taps});
    filterLabels += {"rst"[dim], taps[dim]};
    shape.append({count, phases.count});
    labels += {places[dim], "rst"[dim]};
    sizes.push_back(phases.taps);
    padding.push_back((phases.taps - 1) * window.dilation - skipped);
    counts.push_back(count);
    dilations.push_back(window.dilation);
  }
  shape.append({groups, filters.size(2)});
  if (llvm::is_contained(sizes, 0))
    return full(shape, 0, filters.dtype());
  Windows plain(windows.rank(), sizes, {1}, padding, dilations);
  return convolve(
      {plain.unfold(split(response, 1), counts), "ngd" + places + taps},
      {builder().reindex(filters, filterShape, indices), filterLabels},
      labels + "gc");
}

Tensor Convolution::image(const Tensor &response, const Tensor &kernel) const {
  Exprs whole = imageShape;
  for (int64_t dim = 0; dim < windows.rank(); ++dim) {
    const Window &window = windows[dim];
    if (!window.size.isConstant() || (window.stride > 1 && window.dilation > 1))
      return foldedImage(response, kernel);
    // A lone window may have any stride. With its own size, no tap is wasted on
    // padding.
    if (responseShape[2 + dim] == 1 && window.dilation == 1 &&
        window.stride < window.size.hint()) {
      Convolution spread = *this;
      spread.windows[dim].stride = window.size.hint();
      return spread.image(response, kernel);
    }
    whole[2 + dim] = placesAlong(dim).second * window.stride;
  }
  Tensor result = fromChannelsLast(imageInPhases(response, kernel, {}), whole);
  Exprs indices = axesOf(imageShape);
  for (int64_t dim = 0; dim < windows.rank(); ++dim)
    indices[2 + dim] +=
        windows[dim].padding - placesAlong(dim).first * windows[dim].stride;
  return builder().reindex(result, imageShape, indices);
}

/// Which of eager's kernels runs decides whether channels-last is kept.
static Tensor layOut(const Tensor &result, const Tensor &x,
                     const Tensor &weight, int64_t groups) {
  if (x.rank() == 3)
    return suggestedLayout(result.unsqueeze(2), weight.unsqueeze(2)).squeeze(2);
  constexpr int64_t smallImage = 20480;
  bool onlyContiguous =
      x.rank() == 5 &&
      (x.dtype() == DType::F64 || x.is(Bits) ||
       (x.dtype() == DType::F32 && x.size(0) == 1 && groups == 1 &&
        std::min(weight.size(-1).hint(), weight.size(-2).hint()) <= 3 &&
        product(x.shape().drop_back()).hint() <= smallImage));
  return onlyContiguous ? contiguousCopy(result)
                        : suggestedLayout(result, {x, weight});
}

static Tensor convolution(Tensor x, Tensor weight, MaybeTensor bias,
                          Ints strides, Exprs padding, Ints dilations,
                          bool transposed, Exprs outputPadding,
                          int64_t groups) {
  Tensor result = Convolution(x, weight, strides, padding, dilations,
                              transposed, outputPadding, groups)
                      .forward(x, weight);
  requireSameDType(x, {bias});
  requireShape("bias", bias, result.size(1));
  if (bias)
    result = result + perChannel(bias->widen(), x.rank());
  if (x.size(1) == 0)
    result = result.slice(1, 0, 0);
  return layOut(result.to(x.dtype()), x, weight, groups);
}

static Object convolutionBackward(Tensor grad, Tensor x, Tensor weight, Object,
                                  Ints strides, Exprs padding, Ints dilations,
                                  bool transposed, Exprs outputPadding,
                                  int64_t groups, Flags wanted) {
  Convolution op(x, weight, strides, padding, dilations, transposed,
                 outputPadding, groups);
  requireShape("grad_output", grad, op.resultShape());
  requireSameDType(x, {grad});
  return maskGradients(
      {layOut(op.inputGradient(grad, weight).to(x.dtype()), x, weight, groups),
       layOut(op.weightGradient(grad, x).to(x.dtype()), x, weight, groups),
       contiguousCopy(sum(grad, nonChannelDims(grad.rank())))},
      wanted);
}

/// Lets `batched` take an input with no batch dimension.
static Tensor withBatch(const Tensor &x, int64_t rank,
                        function_ref<Tensor(Tensor)> batched) {
  requireRank("the input", x, rank + 1, rank + 2);
  return x.rank() == rank + 2 ? batched(x) : batched(x.unsqueeze(0)).squeeze(0);
}

static Tensor namedPadding(Tensor x, Tensor weight, MaybeTensor bias,
                           Ints strides, StringRef mode, Ints dilations,
                           int64_t groups) {
  require(mode == "valid" || mode == "same", "invalid padding string '{0}'",
          mode);
  Exprs padding{0};
  if (mode == "same") {
    Windows windows(weight.rank() - 2, kernelSizes(weight), strides, {0},
                    dilations);
    requireRank("the input", x, weight.rank(), weight.rank());
    Exprs none(x.rank(), 0), odd = none;
    padding.clear();
    for (int64_t k = 0; k < windows.rank(); ++k) {
      require(windows[k].stride == 1,
              "padding='same' is not supported for strided convolutions");
      padding.push_back(floorDiv(windows[k].span() - 1, 2));
      odd[2 + k] = mod(windows[k].span() - 1, 2);
    }
    x = suggestedLayout(
        builder().pad(x, Tensor(0).to(x.dtype()), none, odd, none), x);
  }
  return convolution(x, weight, bias, strides, padding, dilations, false, {0},
                     groups);
}

#define OPERANDS "(Tensor input, Tensor weight, Tensor? bias=None, "

static void addRank(Table &table, int64_t rank) {
  table.laidOut(table.withRank("aten.conv#d" OPERANDS
                               "SymInt[#] stride=1, SymInt[#] padding=0, "
                               "SymInt[#] dilation=1, SymInt groups=1)",
                               rank),
                [=](Tensor x, Tensor weight, MaybeTensor bias, Ints strides,
                    Exprs padding, Ints dilations, int64_t groups) {
                  return withBatch(x, rank, [&](Tensor batch) {
                    return convolution(batch, weight, bias, strides, padding,
                                       dilations, false, {0}, groups);
                  });
                });
  table.laidOut(table.withRank("aten.conv#d.padding" OPERANDS
                               "SymInt[#] stride=1, str padding='valid', "
                               "SymInt[#] dilation=1, SymInt groups=1)",
                               rank),
                [=](Tensor x, Tensor weight, MaybeTensor bias, Ints strides,
                    StringRef mode, Ints dilations, int64_t groups) {
                  return withBatch(x, rank, [&](Tensor batch) {
                    return namedPadding(batch, weight, bias, strides, mode,
                                        dilations, groups);
                  });
                });
  table.laidOut(
      table.withRank("aten.conv_transpose#d.{default,input}" OPERANDS
                     "SymInt[#] stride=1, SymInt[#] padding=0, SymInt[#] "
                     "output_padding=0, SymInt groups=1, SymInt[#] dilation=1)",
                     rank),
      [=](Tensor x, Tensor weight, MaybeTensor bias, Ints strides,
          Exprs padding, Exprs outputPadding, int64_t groups, Ints dilations) {
        return withBatch(x, rank, [&](Tensor batch) {
          return convolution(batch, weight, bias, strides, padding, dilations,
                             true, outputPadding, groups);
        });
      });
}

void addConvolution(Table &table) {
  for (int64_t rank : {1, 2, 3})
    addRank(table, rank);
#define GEOMETRY                                                               \
  "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "    \
  "SymInt[] output_padding, SymInt groups"
  table.laidOut("aten.convolution" OPERANDS GEOMETRY ")", convolution);
  table.laidOut("aten._convolution" OPERANDS GEOMETRY
                ", bool benchmark, bool deterministic, bool cudnn_enabled, "
                "bool allow_tf32)",
                convolution);
  table.laidOut("aten._convolution_mode" OPERANDS "SymInt[] stride, str "
                "padding, SymInt[] dilation, SymInt groups)",
                namedPadding);
  table.laidOut("aten.convolution_backward(Tensor grad_output, Tensor input, "
                "Tensor weight, SymInt[]? bias_sizes, " GEOMETRY
                ", bool[3] output_mask)",
                convolutionBackward);
#undef GEOMETRY
}

#undef OPERANDS

} // namespace thunderc::importer
