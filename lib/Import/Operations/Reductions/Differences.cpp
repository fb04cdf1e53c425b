//===- Differences.cpp - Differences, derivatives and integrals -----------===//

#include "Operations/Along.h"
#include "Operations/Requirements.h"

#include "thunderc/Prims/Limits.h"

namespace thunderc::importer {

/// Applies `operation` to each element along `dim` and the one before it.
static Tensor withPrevious(const char *operation, const Tensor &x,
                           int64_t dim) {
  Expr count = max(x.size(dim) - 1, 0), first = x.size(dim) != 0;
  return call(operation,
              {x.slice(dim, first, first + count), x.slice(dim, 0, count)})
      .as<Tensor>();
}

static Tensor diff(Tensor x, int64_t times, int64_t dim,
                   std::optional<Tensor> before, std::optional<Tensor> after) {
  require(x.rank() > 0, "the input must be at least one-dimensional");
  require(times >= 0, "order must be non-negative but got {0}", times);
  if (times == 0)
    return layoutLike(x, x);
  Tensors pieces{x};
  if (before)
    pieces.insert(pieces.begin(), *before);
  if (after)
    pieces.push_back(*after);
  x = pieces.size() > 1 ? cat(pieces, dim) : x;
  require(std::min(times, x.size(dim).range().max) <= limits::items,
          "the order may be at most {0}, but is {1}", limits::items, times);
  for (; times > 0 && x.size(dim) != 0; --times)
    x = withPrevious(x.is(Bools) ? "aten.logical_xor" : "aten.sub", x, dim);
  return x;
}

/// Twice the areas between the samples, which are at `places`.
static Tensor trapezoids(const Tensor &y, Tensor places, int64_t dim) {
  requireKind(y.dtype(), Numbers);
  dim = wrapDim(dim, y.rank()) - y.rank();
  if (places.rank() == 1) {
    require(demandEqual(places.size(0), y.size(dim)),
            "there must be one x value for each of {0} sample points, but got "
            "{1}",
            y.size(dim), places.size(0));
    places = padRank(places, -dim);
  }
  while (places.rank() < y.rank())
    places = places.unsqueeze(0);
  return withPrevious("aten.add", y, dim) *
         withPrevious("aten.sub", places, dim);
}

/// With eager's own formulas, on which overflows and infinities depend.
static void addTrapezoids(Table &table) {
  auto total = [](const Tensor &x, int64_t dim) {
    return sum(x.to(accumulatorType(x)), dim);
  };
  auto running = [](const Tensor &x, int64_t dim) {
    return call("aten.cumsum", {x, dim}).as<Tensor>();
  };
#define SAMPLED ".x(Tensor y, Tensor x, *, int dim=-1)"
#define EVEN ".dx(Tensor y, *, Scalar dx=1, int dim=-1)"
  table.add("aten.trapz.x|aten.trapezoid" SAMPLED,
            [=](Tensor y, Tensor x, int64_t dim) {
              return total(trapezoids(y, x, dim), dim) / 2;
            });
  table.add("aten.cumulative_trapezoid" SAMPLED,
            [=](Tensor y, Tensor x, int64_t dim) {
              return running(trapezoids(y, x, dim), dim) / 2;
            });
  table.add("aten.trapz.dx|aten.trapezoid" EVEN, [=](Tensor y, Tensor dx,
                                                     int64_t dim) {
    requireKind(y.dtype(), Numbers);
    Expr size = y.size(dim), one = min(size, 1);
    Tensor ends = y.slice(dim, 0, one) + y.slice(dim, size - one, size);
    return (total(y, dim) - total(ends, dim) * 0.5) * dx;
  });
  table.add("aten.cumulative_trapezoid" EVEN,
            [=](Tensor y, Tensor dx, int64_t dim) {
              requireKind(y.dtype(), Numbers);
              return running(withPrevious("aten.add", y, dim) * (dx / 2), dim);
            });
#undef SAMPLED
#undef EVEN
}

/// The derivative along `dim` of the parabola through each three samples. At
/// the ends it is that of a line, if `order` is 1. It is a weighted sum of the
/// samples, as in eager: with even spacing, the middle sample has no part, and
/// integers are subtracted before they become floats.
static Tensor derivative(const Tensor &x, const Tensor &spacing, int64_t dim,
                         int64_t order) {
  Expr n = x.size(dim);
  require(demandLess(order, n),
          "dimension {0} needs more than {1} elements, but has {2}", dim, order,
          n);
  bool isEven = spacing.isNumber();
  Tensor steps = spacing;
  if (!isEven) {
    requireShape("spacing", spacing, n);
    steps = padRank(withPrevious("aten.sub", spacing, 0), x.rank() - dim);
  }

  auto line = [&](const Expr &start) {
    return withPrevious("aten.sub", x.slice(dim, start, start + 2), dim) /
           (isEven ? steps : steps.slice(0, start, start + 1));
  };
  // The slopes of `count` parabolas from `start` on, at their sample `at`.
  auto parabolas = [&](const Expr &start, const Expr &count, int at) {
    auto part = [&](const Tensor &y, int64_t along, int64_t offset) {
      return y.slice(along, start + offset, start + offset + count);
    };
    Tensor a = part(x, dim, 0), b = part(x, dim, 1), c = part(x, dim, 2);
    if (isEven)
      return at == 0   ? (-1.5 * a + 2 * b - 0.5 * c) / steps
             : at == 1 ? (c - a) / steps / 2
                       : (0.5 * a - 2 * b + 1.5 * c) / steps;
    Tensor g = part(steps, 0, 0), h = part(steps, 0, 1), both = g + h;
    // The numerators of the derivatives of Lagrange's basis polynomials.
    Tensors weights = at == 0   ? Tensors{-(2.0 * g + h), both, -g}
                      : at == 1 ? Tensors{-h, h - g, g}
                                : Tensors{h, -both, 2 * h + g};
    return weights[0] / (g * both) * a + weights[1] / (g * h) * b +
           weights[2] / (h * both) * c;
  };
  return cat({order == 1 ? line(0) : parabolas(0, 1, 0), parabolas(0, n - 2, 1),
              order == 1 ? line(n - 2) : parabolas(n - 3, 1, 2)},
             dim);
}

static Tensors gradient(Tensor x, Object spacing, std::optional<Ints> given,
                        int64_t order) {
  require(x.dtype() != DType::U8 && !x.is(Bools),
          "not implemented for dtype {0}", x.dtype());
  require(order == 1 || order == 2, "edge_order must be 1 or 2, but is {0}",
          order);
  Ints dims = given ? wrapDims(*given, x.rank()) : dimRange(0, x.rank());
  Tensors spacings =
      spacing.sequence()
          ? spacing.as<Tensors>()
          : Tensors(dims.size(), spacing.as<MaybeTensor>().value_or(1));
  require(spacings.size() == dims.size(),
          "expected a spacing for each of {0} dimensions, but got {1}",
          dims.size(), spacings.size());
  Tensors results;
  for (auto [dim, each] : llvm::zip_equal(dims, spacings))
    results.push_back(derivative(x, each, dim, order));
  return results;
}

void addDifferences(Table &table) {
  table.add("aten.gradient.{scalarint,scalararray,array,scalarrayint,"
            "scalarrayarray,tensorarrayint,tensorarray}(Tensor self, *, Any "
            "spacing=None, int[1]? dim=None, int edge_order=1)",
            gradient);
  table.laidOut("aten.diff(Tensor self, int n=1, int dim=-1, Tensor? "
                "prepend=None, Tensor? append=None)",
                diff);
  addTrapezoids(table);
}

} // namespace thunderc::importer
