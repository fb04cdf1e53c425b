//===- Winograd.cpp - 3x3 convolutions with fewer multiplications ---------===//
//
// Three taps over m + 2 inputs give m outputs. Read as polynomials, that takes
// one product at each of m + 2 points: 0, infinity, and pairs +p and -p. In two
// dimensions a patch of m * m pixels then costs (m + 2)^2 products for each
// pair of channels, not 9 m^2.
//
// One nest takes the image's patches to the points, one multiplies a matrix at
// each point, and one takes the results back and runs the rest of the nest.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Windows.h"
#include "Builder/NestBuilder.h"
#include "Builder/Packing.h"
#include "Cpu/Schedules/Contraction.h"
#include "Cpu/Transforms/WinogradGuard.h"

#include "thunderc/Kernel/ConstantBuffers.h"
#include "thunderc/Kernel/Control.h"
#include "thunderc/Kernel/Passes.h"
#include "thunderc/Kernel/Targets.h"

namespace thunderc::kernel {
#define GEN_PASS_DEF_WINOGRAD
#include "thunderc/Kernel/Passes.h.inc"
} // namespace thunderc::kernel

using namespace thunderc;
using namespace thunderc::kernel;

/// The points of F(4, 3). They round several times less than 1 and 2 do, and
/// their powers are exact.
static constexpr double pairsOfFour[] = {0.625, 1.5}, pairsOfTwo[] = {1};
/// What one core gets of weights from memory, and of patches from L3, in bytes
/// a cycle.
static constexpr double memoryRate = 4.5, cacheRate = 8,
                        maxCachedBytes = 16 << 20;
/// With fewer channels, the transforms have no whole vectors.
static constexpr int64_t minChannels = 16;
/// It rounds worse, so it has to be clearly faster.
static constexpr double largestShare = 0.85;
/// A guard takes time. The library also holds the direct weights, so only small
/// ones are transformed. Those of many pixels are the ones that gain most.
static constexpr double largestGuardedShare = 0.7;
static constexpr int64_t maxGuardedWeightBytes = 1 << 20;
static constexpr double smallBatch = 2;
/// With fewer, threads share out the points and not the patches.
static constexpr int64_t minPatchesForStrips = 48;
/// The rest of the nest is repeated for each pixel of a patch.
static constexpr int64_t maxRepeatedCost = 1200;

using Line = SmallVector<Value, 6>;

namespace {
/// In one dimension. The points are in the order 0, +p, -p, ..., infinity.
struct Transform {
  int64_t outputs() const { return 2 * std::ssize(pairs); }
  int64_t points() const { return outputs() + 2; }

  /// What a tap adds to the filter's value at a point.
  double weightOf(int64_t point, int64_t tap) const;
  Line toPoints(NestBuilder &nest, const Line &inputs) const;
  Line fromPoints(NestBuilder &nest, const Line &products) const;

  ArrayRef<double> pairs;
};

class Winograd {
public:
  Winograd(NestOp nest, const Product &product, ArrayRef<SlidingAxes> windows,
           Transform transform);

  /// Its time, as a share of the direct convolution's.
  double estimateShare(const Tiling &tiling) const;
  /// Moves the nest into a branch, and leaves a copy in the other.
  void guard() const;
  void apply();

private:
  /// A value for each strip of patches, point, group, patch and channel. A
  /// thread that takes neighbouring strips keeps to its own part of the buffer.
  struct Planes {
    Expr placeOf(const Expr &strip, const Expr &group, const Expr &patch,
                 const Expr &channel) const {
      return strip * stripStride + (group * patches + patch) * channels +
             channel;
    }

    Value buffer;
    /// The first is from one point to the next.
    Expr stride, stripStride, patches, channels;
  };
  Planes allocatePlanes(const Expr &width) const;
  /// At the first point, in a nest over patches.
  Expr placeIn(const Planes &planes, const NestBuilder &builder,
               ArrayRef<int64_t> channelAxes) const;
  /// A nest with the old one's axes, patches in place of pixels, and only one
  /// position of the taps and of those that are `left out`.
  NestBuilder overPatches(ArrayRef<int64_t> leftOut) const;
  Expr numberOf(const NestBuilder &builder, ArrayRef<int64_t> axes) const;

  Planes transformImage() const;
  Value transformFilter() const;
  Planes multiply(const Planes &image, Value filter) const;
  void transformBack(const Planes &products) const;

  mutable NestOp nest;
  const Product &product;
  ArrayRef<SlidingAxes> windows;
  Transform transform;
  /// The terms other than the taps.
  SmallVector<int64_t> channels;
  /// The nest's, with patches in place of pixels.
  Exprs extents;
  /// Which strip a patch is in, and where in it.
  ArrayRef<int64_t> stripAxes, patchAxes;
  Expr groups, patches = 1, strips = 1, stripPatches = 1, inputs, outputs;
};
} // namespace

/// x * factor + addend
static Value addMultiple(NestBuilder &nest, Value x, double factor,
                         Value addend) {
  if (std::abs(factor) == 1)
    return nest.apply(factor > 0 ? Function::Add : Function::Sub, {addend, x});
  return nest.apply(Function::Fma,
                    {x, nest.add(nest.b.fullLike(x, factor)), addend});
}

double Transform::weightOf(int64_t point, int64_t tap) const {
  if (point == points() - 1)
    return tap == 2;
  SmallVector<double> finite{0};
  for (double p : pairs)
    finite.append({p, -p});
  double weight = std::pow(finite[point], tap);
  for (double other : finite)
    if (other != finite[point])
      weight /= finite[point] - other;
  return weight;
}

/// The value at a point weighs the inputs by the coefficients of the polynomial
/// whose roots are the other finite points.
Line Transform::toPoints(NestBuilder &nest, const Line &inputs) const {
  auto withRoots = [&](Line line, ArrayRef<double> roots, double except) {
    for (double p : roots) {
      if (p == except)
        continue;
      for (size_t k = 0; k + 2 < line.size(); ++k)
        line[k] = addMultiple(nest, line[k], -p * p, line[k + 2]);
      line.pop_back_n(2);
    }
    return line;
  };
  Line ends = withRoots(inputs, pairs, 0), values{ends.front()};
  for (double p : pairs) {
    Line rest = withRoots(inputs, pairs, p);
    for (double point : {p, -p})
      values.push_back(addMultiple(nest, rest[1], point, rest[2]));
  }
  values.push_back(ends.back());
  return values;
}

Line Transform::fromPoints(NestBuilder &nest, const Line &products) const {
  Line results(outputs());
  results.front() = products.front();
  results.back() = products.back();
  for (auto [k, p] : llvm::enumerate(pairs))
    for (auto [power, result] : llvm::enumerate(results)) {
      Value both = addMultiple(nest, products[2 * k + 2],
                               power % 2 == 0 ? 1 : -1, products[2 * k + 1]);
      double factor = std::pow(p, power);
      result =
          result ? addMultiple(nest, both, factor, result)
                 : nest.apply(Function::Mul,
                              {both, nest.add(nest.b.fullLike(both, factor))});
    }
  return results;
}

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

Winograd::Winograd(NestOp nest, const Product &product,
                   ArrayRef<SlidingAxes> windows, Transform transform)
    : nest(nest), product(product), windows(windows), transform(transform),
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

double Winograd::estimateShare(const Tiling &tiling) const {
  auto size = [](const Expr &expr) { return static_cast<double>(expr.hint()); };
  // A batch of unknown size may well be too small to repay larger weights.
  double scale = 1;
  for (int64_t axis : product.rows)
    if (!extents[axis].isConstant() && axis != windows[0].place &&
        axis != windows[1].place)
      scale *= std::min(smallBatch / size(extents[axis]), 1.0);
  double arithmetic = tiling.arithmetic * scale;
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

Winograd::Planes Winograd::allocatePlanes(const Expr &width) const {
  // A patch is in every plane, so they should not start in the same set of L1.
  Expr stride = ceilDiv(groups * stripPatches * width, 32) * 32 + 16;
  Expr stripStride = stride * transform.points() * transform.points();
  return {allocate(nest, DType::F32, strips * stripStride), stride, stripStride,
          stripPatches, width};
}

Expr Winograd::placeIn(const Planes &planes, const NestBuilder &builder,
                       ArrayRef<int64_t> channelAxes) const {
  return planes.placeOf(
      numberOf(builder, stripAxes), numberOf(builder, product.outer),
      numberOf(builder, patchAxes), numberOf(builder, channelAxes));
}

NestBuilder Winograd::overPatches(ArrayRef<int64_t> leftOut) const {
  Exprs own = extents;
  for (int64_t axis : leftOut)
    own[axis] = 1;
  for (const SlidingAxes &window : windows)
    own[window.tap] = 1;
  return {nest, nest.getLoc(), own};
}

Expr Winograd::numberOf(const NestBuilder &builder,
                        ArrayRef<int64_t> axes) const {
  Expr number = 0;
  for (int64_t axis : axes)
    number = number * extents[axis] + builder.axes[axis];
  return number;
}

Winograd::Planes Winograd::transformImage() const {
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
      place += image.stride;
    }
  collapseAxes(builder.finish());
  return image;
}

Value Winograd::transformFilter() const {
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
      Combiner::Sum, builder.load(table, {plane * 9 + numberOf(builder, taps)}),
      builder.convert(
          inlineValue(builder, product.rights.front(), builder.axes),
          DType::F64),
      setOf(taps));
  Value filter = allocate(nest, DType::F32, groups * inputs * outputs * planes);
  Expr matrix = plane * groups + numberOf(builder, product.outer);
  builder.store(builder.convert(sum, DType::F32), filter,
                {(matrix * inputs + numberOf(builder, channels)) * outputs +
                 builder.axes[product.axis]});
  markIfConstant(collapseAxes(builder.finish()));
  return filter;
}

Winograd::Planes Winograd::multiply(const Planes &image, Value filter) const {
  Planes products = allocatePlanes(outputs);
  NestBuilder builder(nest, nest.getLoc(),
                      {transform.points() * transform.points(), groups, strips,
                       stripPatches, inputs, outputs});
  const Expr &plane = builder.axes[0], &group = builder.axes[1];
  const Expr &input = builder.axes[4], &output = builder.axes[5];
  auto place = [&](const Planes &planes, const Expr &channel) {
    return plane * planes.stride +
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

void Winograd::transformBack(const Planes &products) const {
  NestBuilder builder = overPatches(channels);
  Expr place = placeIn(products, builder, product.axis);
  SmallVector<Line> pixels = inBothDimensions(
      transform.points(),
      [&](int64_t i, int64_t j) {
        return builder.load(
            products.buffer,
            {place + products.stride * (i * transform.points() + j)});
      },
      [&](const Line &line) { return transform.fromPoints(builder, line); });
  // Pixels past the image go to its edge, before the one that belongs there.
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

void Winograd::guard() const {
  Value isFit = guardWinograd(product, windows, transform.outputs());
  mlir::OpBuilder b(nest);
  auto branch = IfOp::create(b, nest.getLoc(), isFit);
  for (mlir::Region &region : branch->getRegions())
    IfOp::ensureTerminator(region, b, nest.getLoc());
  mlir::OpBuilder::atBlockBegin(branch.getBody(1)).clone(*nest);
  nest->moveBefore(branch.getBody(0)->getTerminator());
}

void Winograd::apply() {
  Value filter = transformFilter();
  transformBack(multiply(transformImage(), filter));
  nest.erase();
}

static void tryWinograd(NestOp nest, CpuAttr cpu, bool isGuarded) {
  Analysis analysis(nest);
  std::optional<Tiling> tiling = chooseTiling(analysis, cpu);
  if (!tiling)
    return;
  const Product &product = tiling->product;
  Value filter = product.rights.front();
  SmallVector<SlidingAxes> windows = findWindows(analysis, product.left);
  auto isPlain = [&](const SlidingAxes &window) {
    return window.stride == 1 && window.dilation == 1 &&
           analysis.extents[window.tap] == 3 &&
           llvm::is_contained(product.rows, window.place);
  };
  if (product.sizeOf(product.axis).hint() < minChannels ||
      product.sizeOf(product.terms).hint() < 9 * minChannels ||
      product.rights.size() != 1 || product.isDepthwise() ||
      prims::dtypeOf(filter) != DType::F32 || windows.size() != 2 ||
      !llvm::all_of(windows, isPlain) || !product.isConstant(filter) ||
      product.isConstant(product.left) ||
      !(product.sizeOf(product.outer) * product.sizeOf(product.terms) *
        analysis.extents[product.axis])
           .isConstant())
    return;
  // Narrow weights are short numbers, which the guard would turn down.
  auto isWide = [](const Access &load) { return load.dtype() == DType::F32; };
  if (isGuarded && (!llvm::all_of(product.loadsOf(filter), isWide) ||
                    bytesOf(product, filter) > maxGuardedWeightBytes))
    return;

  double lowest = isGuarded ? largestGuardedShare : largestShare;
  std::optional<Winograd> best;
  for (Transform transform : {Transform{pairsOfTwo}, Transform{pairsOfFour}}) {
    Winograd candidate(nest, product, windows, transform);
    double share = candidate.estimateShare(*tiling);
    if (share < lowest && analysis.cost(analysis.allAxes()) *
                                  transform.outputs() * transform.outputs() <=
                              maxRepeatedCost) {
      lowest = share;
      best.emplace(candidate);
    }
  }
  if (best && isGuarded)
    best->guard();
  if (best)
    best->apply();
}

namespace {
struct WinogradPass : impl::WinogradBase<WinogradPass> {
  using Base::Base;

  void runOnOperation() override {
    CpuAttr cpu = cpuOf(getOperation());
    getOperation().walk([&](NestOp nest) { tryWinograd(nest, cpu, guarded); });
  }
};
} // namespace
