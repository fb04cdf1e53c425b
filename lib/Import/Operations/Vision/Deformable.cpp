//===- Deformable.cpp - Convolution whose taps move -----------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

/// Interpolates `images`, of shape [batch, group, channel, height, width], at
/// the points that `y` and `x` give for each group. Outside there are zeros.
static Tensor interpolate(const Tensor &images, const Tensor &y,
                          const Tensor &x) {
  struct Neighbour {
    Tensor index, isInside, weight;
  };
  Exprs shape = replaced(y.shape(), 2, images.size(2));
  auto neighbours = [&](const Tensor &at, const Expr &size) {
    Tensor below = floor(at), fraction = at - below;
    auto pixel = [&](const Tensor &index, const Tensor &weight) {
      Tensor isInside = (index >= 0) & (index < size);
      // An infinite coordinate is outside, but NaN spreads.
      return Neighbour{where(isInside, index, 0).to(DType::I64).expand(shape),
                       isInside, where(abs(at) == infinity, 0, weight)};
    };
    return std::array{pixel(below, 1 - fraction), pixel(below + 1, fraction)};
  };
  Tensor result = 0;
  for (const Neighbour &row : neighbours(y, images.size(3)))
    for (const Neighbour &column : neighbours(x, images.size(4))) {
      Tensor pixels = builder().gather(
          images, shape,
          valuesOf({positions(shape, 0), positions(shape, 1),
                    positions(shape, 2), row.index, column.index}));
      result = result + where(row.isInside & column.isInside, pixels, 0) *
                            (row.weight * column.weight);
    }
  return result;
}

static Tensor deformConvolve(Tensor input, Tensor weight, Tensor offset,
                             Tensor mask, Tensor bias, int64_t strideY,
                             int64_t strideX, int64_t padY, int64_t padX,
                             int64_t dilationY, int64_t dilationX,
                             int64_t groups, int64_t offsetGroups,
                             bool usesMask) {
  requireRank("the input", input, 4, 4);
  requireRank("the weight", weight, 4, 4);
  requireSameDType(input, {weight, offset, usesMask ? mask : input, bias});
  Ints strides{strideY, strideX}, pads{padY, padX},
      dilations{dilationY, dilationX};
  require(std::min({strideY, strideX, dilationY, dilationX}) > 0 &&
              std::min(padY, padX) >= 0,
          "invalid stride {0}, padding {1} or dilation {2}", strides, pads,
          dilations);
  Expr batch = input.size(0), channels = input.size(1),
       filters = weight.size(0);
  require(std::min(groups, offsetGroups) > 0 &&
              demandEqual(weight.size(1) * groups, channels) &&
              demandDivides(groups, filters) &&
              demandDivides(offsetGroups, channels),
          "an input of shape {0} and a weight of shape {1} do not suit {2} "
          "groups and {3} offset groups",
          input.shape(), weight.shape(), groups, offsetGroups);
  // [batch, offset group, channel, tap y, tap x, y, x]
  Exprs points{batch, offsetGroups, 1, weight.size(2), weight.size(3)};
  for (int64_t axis : {0, 1}) {
    Expr reach = dilations[axis] * (weight.size(2 + axis) - 1) + 1;
    Expr room = input.size(2 + axis) + 2 * pads[axis] - reach;
    require(demandAtMost(0, room) &&
                demandElements({input.size(2 + axis), weight.size(2 + axis)}),
            "a weight of shape {0} does not fit an input of shape {1}",
            weight.shape(), input.shape());
    points.push_back(floorDiv(room, strides[axis]) + 1);
  }
  Expr taps = points[3] * points[4], height = points[5], width = points[6];
  requireShape("the offset", offset,
               {batch, 2 * offsetGroups * taps, height, width});
  requireShape("the bias", bias, filters);

  Exprs pairs = points;
  pairs.insert(pairs.begin() + 5, 2);
  auto coordinate = [&](int64_t axis) {
    return positions(points, 5 + axis) * strides[axis] - pads[axis] +
           positions(points, 3 + axis) * dilations[axis] +
           widenFloats(offset).reshape(pairs).select(5, axis);
  };
  Tensor y = coordinate(0), x = coordinate(1);
  Tensor samples =
      interpolate(input.widen().reshape({batch, offsetGroups,
                                         floorDiv(channels, offsetGroups),
                                         input.size(2), input.size(3)}),
                  y, x);
  if (usesMask) {
    requireShape("the mask", mask, {batch, offsetGroups * taps, height, width});
    samples = samples * mask.widen().reshape(points);
  }
  // With each tap as a channel, what remains is a convolution of size 1.
  return call("aten.conv2d",
              {samples.to(input.dtype())
                   .reshape({batch, channels * taps, height, width}),
               weight.reshape({filters, weight.size(1) * taps, 1, 1}), bias},
              {{"groups", groups}})
      .as<Tensor>();
}

void addDeformable(Table &table) {
  table.add("torchvision.deform_conv2d(Tensor input, Tensor weight, Tensor "
            "offset, Tensor mask, Tensor bias, SymInt stride_h, SymInt "
            "stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt "
            "dilation_w, SymInt groups, SymInt offset_groups, bool use_mask)",
            deformConvolve);
}

} // namespace thunderc::importer
