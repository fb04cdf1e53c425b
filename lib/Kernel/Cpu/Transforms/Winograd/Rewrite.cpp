//===- Rewrite.cpp - A convolution as Winograd's four nests ---------------===//

#include "Cpu/Transforms/Winograd/Rewrite.h"
#include "Builder/Packing.h"

#include "thunderc/Kernel/ConstantBuffers.h"

using namespace thunderc;
using namespace thunderc::kernel;
using namespace thunderc::kernel::winograd;

/// The bytes that one core reads in a cycle, from memory and from L3.
static constexpr double memoryRate = 4.5, cacheRate = 8;
/// Planes of up to this size are taken to stay in L3.
static constexpr double maxCachedBytes = 16 << 20;
/// What the estimate assumes for a batch whose size is symbolic.
static constexpr double smallBatch = 2;
/// With fewer, threads share out the points and not the patches.
static constexpr int64_t minPatchesForStrips = 48;

/// Applies a transform to the columns of a square, and then to its rows.
static SmallVector<Line>
inBothDimensions(int64_t size, function_ref<Value(int64_t, int64_t)> element,
                 function_ref<Line(const Line &)> transform) {
  SmallVector<Line> rows;
  for (int64_t j = 0; j < size; ++j) {
    Line column;
    for (int64_t i = 0; i < size; ++i)
      column.push_back(element(i, j));
    column = transform(column);
    rows.resize(column.size());
    for (auto [row, value] : llvm::zip_equal(rows, column))
      row.push_back(value);
  }
  for (Line &row : rows)
    row = transform(row);
  return rows;
}

Rewrite::Rewrite(NestOp nest, const Product &product,
                 ArrayRef<SlidingAxes> windows, Transform transform)
    : transform(transform), nest(nest), product(product), windows(windows),
      channels(product.terms), extents(nest.getExtents()),
      groups(product.sizeOf(product.outer)), outputs(extents[product.axis]) {
  for (const SlidingAxes &window : windows) {
    llvm::erase(channels, window.tap);
    extents[window.place] = ceilDiv(extents[window.place], transform.outputs());
  }
  for (int64_t axis : product.rows)
    patches *= extents[axis];
  patchAxes = product.rows;
  if (patches.hint() >= minPatchesForStrips) {
    stripAxes = patchAxes.drop_back();
    patchAxes = patchAxes.take_back();
  }
  for (int64_t axis : stripAxes)
    strips *= extents[axis];
  for (int64_t axis : patchAxes)
    stripPatches *= extents[axis];
  inputs = product.sizeOf(channels);
}

double Rewrite::estimateShare(double directCycles) const {
  auto size = [](const Expr &expr) { return static_cast<double>(expr.hint()); };
  // A batch of unknown size may well be too small to repay larger weights.
  double scale = 1;
  for (int64_t axis : product.rows)
    if (!extents[axis].isConstant() && axis != windows[0].place &&
        axis != windows[1].place)
      scale *= std::min(smallBatch / size(extents[axis]), 1.0);
  double arithmetic = directCycles * scale;
  double weights = size(groups * inputs * outputs) / memoryRate;
  DType stored = prims::dtypeOf(beforeWidening(product.rights.front()));
  double direct = std::max(arithmetic, weights * 9 * info(stored).bytes);

  double planes = size(transform.points() * transform.points());
  double planeBytes = planes * scale * size(groups * patches) *
                      size(inputs + outputs) * sizeof(float);
  // From memory, a line is also read before it is written.
  double byteCycles =
      planeBytes <= maxCachedBytes ? 2 / cacheRate : 3 / memoryRate;
  double own = planes * std::max(arithmetic / 9 * size(patches) /
                                     size(product.sizeOf(product.rows)),
                                 weights * sizeof(float)) +
               planeBytes * byteCycles;
  return own / direct;
}

Rewrite::Planes Rewrite::allocatePlanes(const Expr &width) const {
  // A transform touches the same place in every plane. An odd number of cache
  // lines between planes spreads those over the sets of L1.
  Expr stride = ceilDiv(groups * stripPatches * width, 32) * 32 + 16;
  Expr stripStride = stride * transform.points() * transform.points();
  return {allocate(nest, DType::F32, strips * stripStride), stride, stripStride,
          stripPatches, width};
}

Expr Rewrite::placeIn(const Planes &planes, const NestBuilder &builder,
                      ArrayRef<int64_t> channelAxes) const {
  return planes.placeOf(
      flatten(builder, stripAxes), flatten(builder, product.outer),
      flatten(builder, patchAxes), flatten(builder, channelAxes));
}

NestBuilder Rewrite::overPatches(ArrayRef<int64_t> leftOut) const {
  Exprs own = extents;
  for (int64_t axis : leftOut)
    own[axis] = 1;
  for (const SlidingAxes &window : windows)
    own[window.tap] = 1;
  return {nest, nest.getLoc(), own};
}

Expr Rewrite::flatten(const NestBuilder &builder,
                      ArrayRef<int64_t> axes) const {
  Expr number = 0;
  for (int64_t axis : axes)
    number = number * extents[axis] + builder.axes[axis];
  return number;
}

Rewrite::Planes Rewrite::transformImage() const {
  Planes image = allocatePlanes(inputs);
  NestBuilder builder = overPatches(product.axis);
  auto pixel = [&](int64_t i, int64_t j) {
    Exprs positions = builder.axes;
    // What lies past the image goes only into results that are dropped.
    for (auto [window, offset] : llvm::zip_equal(windows, std::array{i, j}))
      window.moveTo(
          min(builder.axes[window.place] * transform.outputs() + offset,
              window.span(nest.getExtents()) - 1),
          positions);
    return inlineValue(builder, product.left, positions);
  };
  Expr place = placeIn(image, builder, channels);
  for (const Line &row :
       inBothDimensions(transform.points(), pixel, [&](const Line &line) {
         return transform.toPoints(builder, line);
       }))
    for (Value value : row) {
      builder.store(value, image.buffer, {place});
      place += image.planeStride;
    }
  collapseAxes(builder.finish());
  return image;
}

Value Rewrite::transformFilter() const {
  int64_t points = transform.points(), planes = points * points;
  SmallVector<double> weights;
  for (int64_t k = 0; k < planes * 9; ++k)
    weights.push_back(transform.weightOf(k / 9 / points, k / 3 % 3) *
                      transform.weightOf(k / 9 % points, k % 3));
  auto top = mlir::OpBuilder::atBlockBegin(nest->getBlock());
  Value table =
      DataOp::create(top, nest.getLoc(),
                     BufferType::get(top.getContext(), DType::F64, planes * 9),
                     top.getDenseF64ArrayAttr(weights), /*constant=*/true);

  Exprs own(nest.getExtents());
  for (int64_t axis : product.rows)
    own[axis] = 1;
  own.push_back(planes);
  NestBuilder builder(nest, nest.getLoc(), own);
  Expr plane = builder.axes.back();
  SmallVector<int64_t> taps{windows[0].tap, windows[1].tap};
  Value sum = builder.reduce(
      Combiner::Sum, builder.load(table, {plane * 9 + flatten(builder, taps)}),
      builder.convert(
          inlineValue(builder, product.rights.front(), builder.axes),
          DType::F64),
      setOf(taps));
  Value filter = allocate(nest, DType::F32, groups * inputs * outputs * planes);
  Expr matrix = plane * groups + flatten(builder, product.outer);
  builder.store(builder.convert(sum, DType::F32), filter,
                {(matrix * inputs + flatten(builder, channels)) * outputs +
                 builder.axes[product.axis]});
  markIfConstant(collapseAxes(builder.finish()));
  return filter;
}

Rewrite::Planes Rewrite::multiply(const Planes &image, Value filter) const {
  Planes products = allocatePlanes(outputs);
  NestBuilder builder(nest, nest.getLoc(),
                      {transform.points() * transform.points(), groups, strips,
                       stripPatches, inputs, outputs});
  const Expr &plane = builder.axes[0], &group = builder.axes[1];
  const Expr &input = builder.axes[4], &output = builder.axes[5];
  auto place = [&](const Planes &planes, const Expr &channel) {
    return plane * planes.planeStride +
           planes.placeOf(builder.axes[2], group, builder.axes[3], channel);
  };
  Value left = builder.load(image.buffer, {place(image, input)});
  Value right = builder.load(
      filter, {((plane * groups + group) * inputs + input) * outputs + output});
  builder.store(builder.reduce(Combiner::Sum, left, right, input.axes()),
                products.buffer, {place(products, output)});
  collapseAxes(builder.finish());
  return products;
}

void Rewrite::transformBack(const Planes &products) const {
  NestBuilder builder = overPatches(channels);
  Expr place = placeIn(products, builder, product.axis);
  SmallVector<Line> pixels = inBothDimensions(
      transform.points(),
      [&](int64_t i, int64_t j) {
        return builder.load(
            products.buffer,
            {place + products.planeStride * (i * transform.points() + j)});
      },
      [&](const Line &line) { return transform.fromPoints(builder, line); });
  // A pixel past the image is stored at the image's edge. Going backwards lets
  // the pixel that belongs there overwrite it.
  for (int64_t i = transform.outputs(); i-- > 0;)
    for (int64_t j = transform.outputs(); j-- > 0;) {
      Exprs positions = builder.axes;
      for (auto [window, offset] : llvm::zip_equal(windows, std::array{i, j}))
        positions[window.place] =
            min(positions[window.place] * transform.outputs() + offset,
                nest.getExtents()[window.place] - 1);
      builder.inlineBody(nest, positions, [&](Operation *op, auto &) {
        return isa<ReduceOp>(op) ? std::optional(pixels[i][j]) : std::nullopt;
      });
    }
  collapseAxes(builder.finish());
}

void Rewrite::apply() {
  Value filter = transformFilter();
  transformBack(multiply(transformImage(), filter));
  nest.erase();
}
