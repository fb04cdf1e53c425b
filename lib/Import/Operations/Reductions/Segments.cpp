//===- Segments.cpp - Reductions of runs of elements ----------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Layers.h"

namespace thunderc::importer {

namespace {

struct Method {
  StringRef name;
  Combiner combiner;
  double identity;
};

constexpr Method methods[] = {
    {"sum", Combiner::Sum, 0},          {"mean", Combiner::Sum, 0},
    {"prod", Combiner::Prod, 1},        {"max", Combiner::Max, -infinity},
    {"amax", Combiner::Max, -infinity}, {"min", Combiner::Min, infinity},
    {"amin", Combiner::Min, infinity}};

/// Runs along one dimension. They may differ along the dimensions before it.
struct Segments {
  Segments(const Tensor &x, const MaybeTensor &givenLengths,
           const MaybeTensor &givenOffsets, int64_t axis);

  Tensor combine(Combiner combiner, const Tensor &values,
                 const Tensor &initial) const {
    Tensor base =
        full(replaced(shape, dim, shape[dim] + 1), initial, values.dtype());
    return Tensor(builder().scatter(base, values, indicesAlong(dim, places),
                                    combiner))
        .slice(dim, 0, shape[dim]);
  }
  /// Gives each element the value of its segment.
  Tensor share(const Tensor &values) const {
    return gatherAlong(
        cat({values, full(replaced(shape, dim, 1), 0, values.dtype())}, dim),
        dim, places);
  }

  int64_t dim;
  /// With one element for each segment.
  Exprs shape;
  /// `places` has each element's segment, or a spare one at the end.
  Tensor lengths, places;
};

} // namespace

static const Method &methodNamed(StringRef name) {
  const Method *found = llvm::find_if(
      methods, [&](const Method &each) { return each.name == name; });
  require(found != std::end(methods),
          "reduce must be sum, mean, prod, max or min, but is '{0}'", name);
  return *found;
}

Segments::Segments(const Tensor &x, const MaybeTensor &givenLengths,
                   const MaybeTensor &givenOffsets, int64_t axis)
    : dim(wrapDim(axis, x.rank())) {
  require(givenLengths || givenOffsets,
          "either lengths or offsets must be given");
  Tensor given = givenOffsets ? *givenOffsets : givenLengths.value_or(Tensor());
  requireIndexType(given);
  require(x.rank() > 0 && given.rank() == dim + 1 &&
              demandEqual(given.shape().drop_back(), x.shape().take_front(dim)),
          "segments of shape {0} do not suit axis {1} of data of shape {2}",
          given.shape(), axis, x.shape());
  Tensor offsets = given.to(DType::I64);
  if (!givenOffsets)
    offsets = cat({full(replaced(given.shape(), dim, 1), 0, DType::I64),
                   builder().scan(Combiner::Sum, offsets, dim)},
                  dim);
  require(demandElements(offsets.size(dim)), "offsets must not be empty");
  Expr count = offsets.size(dim) - 1;
  shape = replaced(x.shape(), dim, count);
  lengths =
      padRank(offsets.slice(dim, 1, count + 1) - offsets.slice(dim, 0, count),
              x.rank());
  builder().check(lengths >= 0, FailureKind::Assertion,
                  "a segment has a negative length");
  builder().check((offsets >= 0) & (offsets <= x.size(dim)), FailureKind::Index,
                  "a segment lies outside the data");
  Tensor found =
      searchSorted(offsets, positions(x.shape().take_front(dim + 1), dim),
                   /*right=*/true) -
      1;
  places = padRank(where(found < 0, count, found), x.rank()).expand(x.shape());
}

static Tensor reduceSegments(Tensor x, StringRef how, MaybeTensor lengths,
                             MaybeTensor indices, MaybeTensor offsets,
                             int64_t axis, bool unsafe, MaybeTensor initial) {
  require(!indices, "segments cannot be given by indices");
  const Method &method = methodNamed(how);
  Segments segments(x, lengths, offsets, axis);
  if (!offsets && !unsafe)
    builder().check(sum(segments.lengths, segments.dim) == x.size(axis),
                    FailureKind::Assertion,
                    "lengths must add up to the size of the data");
  Tensor result = segments.combine(method.combiner, widenFloats(x),
                                   initial.value_or(method.identity));
  if (how == "mean")
    result =
        result / (initial ? maximum(segments.lengths, 1) : segments.lengths);
  return result.to(x.dtype());
}

static Tensor segmentsBackward(Tensor grad, Tensor output, Tensor data,
                               StringRef how, MaybeTensor lengths,
                               MaybeTensor offsets, int64_t axis,
                               MaybeTensor initial) {
  Combiner combiner = methodNamed(how).combiner;
  Segments segments(data, lengths, offsets, axis);
  requireShape("grad", grad, segments.shape);
  requireShape("output", output, segments.shape);
  Tensor x = widenFloats(data), result = segments.share(output.widen());
  Tensor shares = segments.share(how == "mean" ? grad.widen() / segments.lengths
                                               : grad.widen());
  // For each element, at how many others in its segment something holds.
  auto others = [&](const Tensor &holds) {
    Tensor ones = holds.to(DType::I64);
    return segments.share(segments.combine(Combiner::Sum, ones, 0)) - ones;
  };
  if (combiner == Combiner::Prod) {
    Tensor divides = (x != 0) & ~isnan(x);
    Tensor rest = segments.share(
        segments.combine(combiner, where(divides, x, 1), initial.value_or(1)));
    rest = where(others(isnan(x)) > 0, notANumber,
                 where(others(x == 0) > 0, 0 * rest, rest));
    shares = shares * where(divides, result / x, rest);
  } else if (combiner != Combiner::Sum) {
    // Eager divides only a positive gradient among ties.
    Tensor wins = (x == result) | isnan(x);
    shares =
        where(wins, where(shares > 0, shares / (others(wins) + 1), shares), 0);
  }
  return where(segments.places < segments.shape[segments.dim], shares, 0)
      .to(data.dtype());
}

void addSegments(Table &table) {
  table.add("aten.segment_reduce(Tensor data, str reduce, *, Tensor? "
            "lengths=None, Tensor? indices=None, Tensor? offsets=None, int "
            "axis=0, bool unsafe=False, Scalar? initial=None)",
            reduceSegments);
  table.add("aten._segment_reduce_backward(Tensor grad, Tensor output, Tensor "
            "data, str reduce, *, Tensor? lengths=None, Tensor? offsets=None, "
            "int axis=0, Scalar? initial=None)",
            segmentsBackward);
}

} // namespace thunderc::importer
