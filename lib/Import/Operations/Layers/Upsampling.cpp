//===- Upsampling.cpp - Resizing images -----------------------------------===//

#include "Operations/Layers/Resampling.h"

#include "thunderc/Prims/KnownStrides.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {

namespace {

/// How one dimension is resized.
struct Resize {
  Expr from, to;
  /// The factor that the caller asked for, of which `to` is the rounded result.
  std::optional<double> factor;
  bool alignCorners;
  /// The precision of eager's coordinates, which decides what is nearest.
  DType dtype;
  /// For nearest neighbours: whether eager takes the kernel that works in f32
  /// and ignores the factor where a size is kept or doubled. It is a bool.
  Tensor isPlain;

  /// The step in the input for one step in the result.
  Tensor step() const {
    if (alignCorners)
      return Tensor(from - 1).to(dtype) / Tensor(max(to - 1, 1)).to(dtype);
    return factor > 0 ? Tensor(1 / factor.value_or(1)).to(dtype)
                      : Tensor(from).to(dtype) / Tensor(to).to(dtype);
  }
  /// Each result's own position, as a column.
  Tensor results() const { return positions({to, 1}, 0).to(dtype); }
  /// Where each result lies in the input.
  Tensor sources() const {
    return alignCorners ? step() * results() : step() * (results() + 0.5) - 0.5;
  }
  Tensor clamp(const Tensor &index) const {
    // Twice as many of the narrower ones fit in a register.
    constexpr int64_t most = 1 << 20;
    bool fits =
        provablyLess(max(from, to), most) && factor.value_or(1) > 0x1p-8;
    DType narrow = fits ? DType::I32 : DType::I64;
    return minimum(maximum(index.to(narrow), 0), from - 1);
  }
};

using Method = Taps (*)(const Resize &);

} // namespace

template <bool exact>
static Taps nearest(const Resize &resize) {
  bool mayBePlain = !resize.isPlain.equals(0);
  bool ignoresFactor = !exact && resize.isPlain.equals(1);
  // For a power of two, the rounded coordinates are exact.
  int64_t ratio = floorDiv(resize.to, resize.from).hint();
  if (resize.to == resize.from * ratio && llvm::isPowerOf2_64(ratio) &&
      (resize.factor.value_or(ratio) == static_cast<double>(ratio) ||
       (ignoresFactor && ratio <= 2)))
    return Taps::moving(resize.to, floorDiv(Expr::axis(0, resize.to), ratio));
  auto sources = [](const Resize &by) {
    return ((by.results() + (exact ? 0.5 : 0)) * by.step()).to(DType::F32);
  };
  Resize narrow = resize;
  narrow.dtype = DType::F32;
  Tensor source = sources(resize);
  if (mayBePlain && resize.dtype != narrow.dtype)
    source = where(resize.isPlain, sources(narrow), source);
  for (int64_t times : {1, 2})
    if (Expr excess = resize.to - resize.from * times;
        !exact && mayBePlain && resize.factor && !excess.isConstant())
      source = where(resize.isPlain & (Tensor(excess) == 0),
                     narrow.results() / times, source);
  return {resize.clamp(source)};
}

static Taps linear(const Resize &resize) {
  Tensor tap = positions({1, 2}, 1);
  if (resize.from == resize.to)
    return {positions({resize.to, 2}, 0), (1 - tap).to(resize.dtype)};
  Tensor source = maximum(resize.sources(), 0), reach = tap;
  // Eager copies a dimension that keeps its size, whatever the factor.
  if (!(resize.to - resize.from).isConstant()) {
    Tensor isKept = Tensor(resize.from) == Tensor(resize.to);
    source = where(isKept, resize.results(), source);
    reach = where(isKept, 0, tap);
  }
  Tensor below = resize.clamp(source), fraction = minimum(source - below, 1);
  return {resize.clamp(below + reach), where(tap == 0, 1 - fraction, fraction)};
}

static Taps cubic(const Resize &resize) {
  Tensor source = resize.sources(), offset = positions({1, 4}, 1) - 1;
  Tensor below = minimum(floor(source), resize.from - 1);
  return {resize.clamp(below + offset),
          cubicKernel(minimum(source - below, 1) - offset)};
}

static Tensor sinc(const Tensor &x) {
  Tensor angle = x * std::numbers::pi;
  return where(x == 0, 1, sin(angle) / angle);
}

/// When shrinking, the kernel of `radius` is stretched to cover every element.
/// The radii are those of the linear, the cubic and Lanczos's kernel.
template <int radius>
static Taps antialiased(const Resize &resize) {
  Tensor stretch = maximum(resize.step(), 1);
  Tensor centre = resize.step() * (resize.results() + 0.5);
  Expr longest = resize.factor > 0 && !resize.alignCorners
                     ? Expr(std::ceil(1 / resize.factor.value_or(1)))
                     : ceilDiv(resize.from, max(resize.to - 1, 1));
  Tensor first = resize.clamp(centre - stretch * radius + 0.5);
  Tensor end =
      minimum((centre + stretch * radius + 0.5).to(DType::I64), resize.from);
  Tensor index =
      first + positions({1, min(2 * radius * longest + 1, resize.from)}, 1);
  Tensor distance = abs((index - centre + 0.5) * (1 / stretch));
  Tensor weights = where((index < end) & (distance < radius),
                         radius == 1   ? 1 - distance
                         : radius == 2 ? cubicKernel(distance, -0.5)
                                       : sinc(distance) * sinc(distance / 3),
                         0);
  return {minimum(index, end - 1), weights / sum(weights, 1, true)};
}

/// Eager's kernels that make a pass for each dimension skip one that keeps its
/// size, whatever the factor.
static Taps skippedIfKept(const Taps &taps, const Expr &from, const Expr &to) {
  if (!taps.weights || ((to - from).isConstant() && to != from))
    return taps;
  Tensor isKept = Tensor(from) == Tensor(to);
  ArrayRef<Expr> shape = taps.indices.shape();
  return {
      where(isKept, positions(shape, 0).to(taps.indices.dtype()), taps.indices),
      where(isKept, positions(shape, 1) == 0, *taps.weights)};
}

using Factors = SmallVector<std::optional<double>, 3>;

/// Whether eager's two kernels for nearest neighbours could take other steps.
static bool isAmbiguous(const Expr &from, const Expr &to,
                        std::optional<double> factor) {
  return factor && llvm::any_of(Ints{1, 2}, [&](int64_t times) {
           Expr excess = to - from * times;
           double spare = *factor - static_cast<double>(times);
           return excess.isConstant() ? excess == 0 && spare != 0
                                      : spare > 0 && spare < 0.5;
         });
}

/// Eager takes its plain kernel for small images, and for channels-last ones.
static Tensor takesPlainKernel(const Tensor &x, ArrayRef<Expr> sizes,
                               const Factors &factors) {
  constexpr int64_t smallImage = 128, fewChannels = 3;
  if (x.rank() == 3)
    return false;
  // It is plain if this is not negative.
  Expr margin = x.rank() == 4 ? smallImage - sizes[0] - sizes[1] : -1;
  if (!provablyLessEqual(0, margin) &&
      !provablyLessEqual(x.size(1), fewChannels)) {
    bool shows = false;
    for (auto [from, to, factor] :
         llvm::zip_equal(x.shape().drop_front(2), sizes, factors))
      shows |= isAmbiguous(from, to, factor);
    std::optional<Exprs> strides =
        shows ? readStrides(x) : prims::knownStrides(x);
    if (strides && Layout{x.shape(), *strides}.isChannelsLast())
      margin = max(margin, x.size(1) - fewChannels - 1);
  }
  if (provablyLessEqual(0, margin) || provablyLess(margin, 0))
    return provablyLessEqual(0, margin);
  return Tensor(margin) >= 0;
}

/// `x` is the input, and absent for a gradient, which is always plain.
static SmallVector<Taps, 3> tapsFor(Method method, ArrayRef<Expr> shape,
                                    DType dtype, ArrayRef<Expr> sizes,
                                    const Factors &factors, bool alignCorners,
                                    const MaybeTensor &x = {}) {
  require(shape.size() == factors.size() + 2 && sizes.size() == factors.size(),
          "expected a {0}-d input and an output_size of {1}, but got shape {2} "
          "and {3}",
          factors.size() + 2, factors.size(), shape, sizes);
  bool isNearest = method == nearest<false> || method == nearest<true>;
  Tensor isPlain = isNearest && x ? takesPlainKernel(*x, sizes, factors) : true;
  bool isFixedPoint = dtype == DType::U8 && !isNearest;
  bool makesPasses = isFixedPoint || (x && method != linear && method != cubic);
  DType precision =
      dtype == DType::F64 || isFixedPoint ? DType::F64 : DType::F32;
  SmallVector<Taps, 3> taps;
  for (auto [from, to, factor] :
       llvm::zip_equal(shape.drop_front(2), sizes, factors)) {
    require(demandElements({from, to, shape[1]}),
            "input and output sizes should be greater than 0, but got shape "
            "{0} and output_size {1}",
            shape, sizes);
    taps.push_back(
        method({from, to, factor, alignCorners, precision, isPlain}));
    if (makesPasses && factor)
      taps.back() = skippedIfKept(taps.back(), from, to);
  }
  return taps;
}

static Tensor upsample(Method method, const Tensor &x, ArrayRef<Expr> sizes,
                       const Factors &factors, bool alignCorners) {
  requireKind(x.dtype(), x.dtype() == DType::U8 ? Reals : Floats);
  auto taps =
      tapsFor(method, x.shape(), x.dtype(), sizes, factors, alignCorners, x);
  if (x.is(Floats) || !taps.front().weights)
    return suggestedLayout(resample(x, taps), x);
  require(taps.size() == 2, "only 2-d images of {0} can be interpolated",
          x.dtype());
  return suggestedLayout(resampleBytes(x, taps), x);
}

/// The overload that takes either sizes or factors.
static Tensor upsampleBy(Method method, int64_t rank, const Tensor &x,
                         std::optional<Exprs> sizes, const Object &factors,
                         bool alignCorners) {
  require(sizes.has_value() == factors.isNone(),
          "must specify exactly one of output_size and scale_factors");
  if (sizes)
    return upsample(method, x, *sizes, Factors(rank), alignCorners);
  auto list = factors.as<Factors>();
  require(std::ssize(list) == rank && x.rank() == rank + 2,
          "expected a {0}-d input and {1} scale factors, but got shape {2} and "
          "{3}",
          rank + 2, rank, x.shape(), list.size());
  Exprs scaled;
  for (auto [size, factor] : llvm::zip_equal(x.shape().drop_front(2), list)) {
    if (!size.isConstant()) {
      Tensor exact = Tensor(size).to(DType::F64) * factor.value_or(1);
      scaled.push_back(sizeOf(exact.to(DType::I64).item()));
      continue;
    }
    double product = Object(size).as<double>() * factor.value_or(1);
    require(std::abs(product) < 0x1p62, "the output size {0} is out of range",
            product);
    scaled.push_back(static_cast<int64_t>(product));
  }
  return upsample(method, x, scaled, list, alignCorners);
}

/// `name` has a `#` for the rank. The nearest neighbours lack `align_corners`.
static void addMethod(Table &table, const std::string &name, int64_t rank,
                      Method method) {
  bool aligns = !StringRef(name).contains("nearest");
  std::string corners = aligns ? "bool align_corners, " : "";
  std::string scales = rank == 1 ? "float? scales=None)"
                       : rank == 2
                           ? "float? scales_h=None, float? scales_w=None)"
                           : "float? scales_d=None, float? scales_h=None, "
                             "float? scales_w=None)";
  auto add = [&](const std::string &rest, auto body) {
    table.laidOut(table.withRank(name + rest, rank), body);
  };
  // What follows the sizes is read here, since its positions vary.
  auto factorsIn = [=](ArrayRef<Object> rest) {
    return Object(rest.take_back(rank)).as<Factors>();
  };
  add("(Tensor self, SymInt[#] output_size, " + corners + scales,
      [=](ArrayRef<Object> all) {
        return upsample(method, all[0].as<Tensor>(), all[1].as<Exprs>(),
                        factorsIn(all), aligns && all[2].as<bool>());
      });
  add(".vec(Tensor input, SymInt[]? output_size, " + corners +
          "float[]? scale_factors)",
      [=](ArrayRef<Object> all) {
        return upsampleBy(method, rank, all[0].as<Tensor>(),
                          all[1].as<std::optional<Exprs>>(), all.back(),
                          aligns && all[2].as<bool>());
      });
  add("_backward(Tensor grad_output, SymInt[#] output_size, SymInt[] "
      "input_size, " +
          corners + scales,
      [=](ArrayRef<Object> all) {
        auto grad = all[0].as<Tensor>();
        auto shape = all[2].as<Exprs>();
        auto taps = tapsFor(method, shape, grad.dtype(), all[1].as<Exprs>(),
                            factorsIn(all), aligns && all[3].as<bool>());
        return suggestedLayout(resampleBackward(grad, taps, shape), grad);
      });
}

void addUpsampling(Table &table) {
  for (int64_t rank : {1, 2, 3}) {
    addMethod(table, "aten.upsample_nearest#d", rank, nearest<false>);
    addMethod(table, "aten._upsample_nearest_exact#d", rank, nearest<true>);
  }
  addMethod(table, "aten.upsample_linear1d", 1, linear);
  addMethod(table, "aten.upsample_bilinear2d", 2, linear);
  addMethod(table, "aten.upsample_trilinear3d", 3, linear);
  addMethod(table, "aten.upsample_bicubic2d", 2, cubic);
  addMethod(table, "aten._upsample_bilinear2d_aa", 2, antialiased<1>);
  addMethod(table, "aten._upsample_bicubic2d_aa", 2, antialiased<2>);
  addMethod(table, "aten._upsample_lanczos2d_aa", 2, antialiased<3>);
}

} // namespace thunderc::importer
