//===- Factories.cpp - Tensors made from sizes and numbers ----------------===//
//
// What eager leaves uninitialised is zero here.
//
//===----------------------------------------------------------------------===//

#include "Operations/Along.h"

#include <cmath>
#include <numbers>

namespace thunderc::importer {

// The keywords that end a factory's schema. Most rows read only the first.
#define OPTIONS                                                                \
  "*, ScalarType? dtype=None, MemoryFormat? memory_format=None, Layout? "      \
  "layout=None, Device? device=None, bool? pin_memory=None, bool "             \
  "requires_grad=False)"

static Tensor filled(Exprs sizes, Tensor value, MaybeDType dtype,
                     MaybeFormat format = {}) {
  require(format != MemoryFormat::Preserve,
          "a new tensor has no memory format to preserve");
  auto cast = product(sizes) == 1 ? scalarTensor : checkedCast;
  Tensor x = cast(value, dtype.value_or(commonType(value))).expand(sizes);
  return layoutLike(x, x, format.value_or(MemoryFormat::Contiguous));
}

static Tensor filledLike(Tensor x, Tensor value, MaybeDType dtype = {},
                         MaybeFormat format = {}) {
  require(value.rank() == 0, "the value must be 0-d, but has shape {0}",
          value.shape());
  return layoutLike(
      checkedCast(value, dtype.value_or(x.dtype())).expand(x.shape()), x,
      format.value_or(MemoryFormat::Preserve));
}

/// Unlike other writes, this one may go to elements that share memory.
static Tensor fillInPlace(Tensor x, Tensor value) {
  requireWritable(x);
  builder().copy(filledLike(x, value), x, {}, /*fills=*/true);
  return x;
}

static Tensor fillDiagonal(Tensor x, Tensor value, bool wrap) {
  require(x.rank() == 2 || (x.rank() > 2 && llvm::all_equal(x.shape())),
          "expected a matrix, or dimensions of equal size, but got shape {0}",
          x.shape());
  value = checkedCast(value, x.dtype());
  if (wrap && x.rank() == 2 && !provablyLessEqual(x.size(0), x.size(1))) {
    Tensor row =
        apply(Function::Remainder, {positions(x.shape(), 0), x.size(1) + 1});
    return write(x, where(row == positions(x.shape(), 1), value, x));
  }
  Expr length = min(x.size(0), x.size(1));
  write(builder().reindex(x, length, Exprs(x.rank(), Expr::axis(0, length))),
        value);
  return x;
}

static Expr rangeLength(const Tensor &start, const Tensor &end,
                        const Tensor &step, bool isExact) {
  bool isKnown = start.constant() && end.constant();
  bool isWhole = start.is(Bits) && end.is(Bits) && step.constant() &&
                 std::fmod(Object(step).as<double>(), 1) == 0;
  if (!step.constant() || (!isKnown && !isWhole)) {
    Object steps = call("operator.truediv", {end - start, step});
    builder().check(steps.as<Tensor>() >= 0, FailureKind::Assertion,
                    "the bounds are inconsistent with the sign of the step");
    return max(call("math.ceil", steps).as<Expr>(), 0);
  }
  if (!isKnown) {
    double by = Object(step).as<double>();
    require(by != 0 && std::abs(by) < 0x1p53,
            "step must be a nonzero whole number");
    Expr distance =
        (Object(end).as<Expr>() - Object(start).as<Expr>()) * (by > 0 ? 1 : -1);
    require(demandAtMost(0, distance),
            "the bounds are inconsistent with the sign of the step");
    return ceilDiv(distance, static_cast<int64_t>(std::abs(by)));
  }
  double from = Object(start).as<double>(), to = Object(end).as<double>(),
         by = Object(step).as<double>();
  require(by != 0, "step must be nonzero");
  require(std::isfinite(from) && std::isfinite(to),
          "unsupported range: {0} -> {1}", shortly(from), shortly(to));
  require(by > 0 ? to >= from : by < 0 && to <= from,
          "the bounds {0} and {1} are inconsistent with the sign of the step",
          shortly(from), shortly(to));
  double length = std::ceil((to - from) / by);
  require(length < 0x1p62, "invalid size, possible overflow?");
  if (!isExact)
    return static_cast<int64_t>(length);
  Expr distance = Object(end).as<Expr>() - Object(start).as<Expr>();
  auto stride = Object(step).as<Expr>();
  return by > 0 ? ceilDiv(distance, stride) : ceilDiv(-distance, -stride);
}

static Tensor sequence(Expr length, Expr start, Expr step, DType dtype) {
  return Tensor(builder().iota(length, start + step * Expr::axis(0, length)))
      .to(dtype);
}

static Tensor arange(Tensor start, Tensor end, Tensor step, MaybeDType given) {
  bool isExact = start.is(Bits) && end.is(Bits) && step.is(Bits);
  DType dtype = given.value_or(isExact ? DType::I64 : defaultDType());
  requireKind(dtype, Reals);
  Expr length = rangeLength(start, end, step, isExact);
  if (isExact)
    return sequence(length, Object(start).as<Expr>(), Object(step).as<Expr>(),
                    dtype);
  DType working = is(dtype, Floats) ? DType::F64 : DType::I64;
  return (positions(length, 0) * step.to(working) + start.to(working))
      .to(dtype);
}

/// Each half is counted from its own end, so that both ends are exact.
static Tensor evenSteps(Tensor start, Tensor end, Expr count, DType dtype,
                        DType working) {
  require(demandAtMost(0, count),
          "number of steps must be non-negative, but got {0}", count);
  require(start.rank() == 0 && end.rank() == 0,
          "start and end must be 0-d, but have shapes {0} and {1}",
          start.shape(), end.shape());
  require(is(dtype, Complexes) || !is(commonType({start, end}), Complexes),
          "complex ends cannot be cast to dtype {0}", dtype);
  start = start.to(working);
  end = end.to(working);
  if (provablyLessEqual(count, 1))
    return start.expand(count);
  Tensor step = (end - start) / Tensor(max(count - 1, 1)).to(working);
  Tensor k = positions(count, 0);
  // Eager's compiler fuses these, which decides a value's bin in a histogram.
  auto from = [&](const Tensor &origin, const Tensor &steps) {
    return is(working, Floats) && !isHalf(working)
               ? apply(Function::Fma, {step, steps.to(working), origin})
               : origin + step * steps.to(working);
  };
  return where(k < max(floorDiv(count, 2), 1), from(start, k),
               from(end, k - Tensor(count - 1)));
}

static DType spacedType(const Tensor &start, const Tensor &end,
                        MaybeDType given) {
  return given.value_or(start.is(Complexes) || end.is(Complexes)
                            ? defaultComplexDType()
                            : defaultDType());
}

static Tensor linspace(Tensor start, Tensor end, Expr count, MaybeDType given) {
  DType dtype = spacedType(start, end, given);
  if (!provablyLessEqual(count, 1))
    requireKind(dtype, Numbers);
  return evenSteps(checkedCast(start, dtype), checkedCast(end, dtype), count,
                   dtype, is(dtype, Inexact) ? dtype : DType::F64)
      .to(dtype);
}

static Tensor logspace(Tensor start, Tensor end, int64_t count, double base,
                       MaybeDType given) {
  DType dtype = spacedType(start, end, given);
  if (count > 1 && is(dtype, Integers)) {
    start = start.to(dtype);
    end = end.to(dtype);
  }
  return pow(base, evenSteps(start, end, count, dtype,
                             promoteTypes(dtype, DType::F64)))
      .to(dtype);
}

static Tensor eye(Expr rows, Expr columns, MaybeDType dtype) {
  return (positions({rows, columns}, 0) == positions({rows, columns}, 1))
      .to(dtype.value_or(defaultDType()));
}

/// The positions, in row-major order, of the elements that tril or triu keeps.
static Tensor triangleIndices(bool lower, Expr rows, Expr columns,
                              int64_t offset, MaybeDType dtype) {
  require(demandAtMost(0, rows) && demandAtMost(0, columns),
          "row and col must be non-negative, but got {0} and {1}", rows,
          columns);
  // The lower part has `edge + r` elements in row r, as far as they fit.
  Expr edge = max(-rows, min(offset, columns)) + int64_t{lower};
  auto ramp = [&](const Expr &first) {
    auto upTo = [](const Expr &n) { return floorDiv(max(n, 0) * (n - 1), 2); };
    return upTo(first + rows) - upTo(first);
  };
  Expr below = ramp(edge) - ramp(edge - columns);
  Tensor bound = minimum(maximum(positions(rows, 0) + edge, 0), columns);
  Tensor ends =
      builder().scan(Combiner::Sum, lower ? bound : columns - bound, 0);
  Tensor k = positions(lower ? below : rows * columns - below, 0);
  Tensor row = searchSorted(ends, k, /*right=*/true);
  Tensor column = k - selectAlong(ends, 0, row) +
                  (lower ? selectAlong(bound, 0, row) : Tensor(columns));
  return cat({row.unsqueeze(0), column.unsqueeze(0)}, 0)
      .to(dtype.value_or(DType::I64));
}

/// A window whose `shape` is a function of the fraction of its length.
static Tensor window(int64_t length, bool periodic, MaybeDType given,
                     function_ref<Tensor(Tensor)> shape) {
  DType dtype = given.value_or(defaultDType());
  requireKind(dtype, Floats);
  Tensor k = positions(Expr(length), 0).to(DType::F64);
  return (length == 1 ? fullLike(k, 1) : shape(k / (length - !periodic)))
      .to(dtype);
}

/// The largest or the smallest finite value.
static Tensor limitOf(DType dtype, bool largest) {
  if (is(dtype, Inexact))
    return largest ? largestFloat(dtype) : -largestFloat(dtype);
  if (is(dtype, Bools))
    return largest;
  require(dtype != DType::U64 || !largest, "the value does not fit in 64 bits");
  unsigned bits = 8 * info(dtype).bytes - info(dtype).isSigned;
  auto highest = llvm::maskTrailingOnes<uint64_t>(bits);
  return largest ? highest : info(dtype).isSigned ? ~highest : 0;
}

static void addSignalWindows(Table &table) {
  constexpr double turn = 2 * std::numbers::pi;
  auto add = [&](StringRef schema, auto shape) {
    table.add(schema, [=](int64_t length, bool periodic, MaybeDType dtype) {
      return window(length, periodic, dtype, shape);
    });
  };
#define OPERANDS                                                               \
  "_window.{default,periodic}(int window_length, bool periodic=True, " OPTIONS
  add("aten.hann" OPERANDS, [](Tensor t) { return 0.5 - 0.5 * cos(t * turn); });
  add("aten.bartlett" OPERANDS, [](Tensor t) { return 1 - abs(2 * t - 1); });
  add("aten.blackman" OPERANDS, [](Tensor t) {
    return 0.42 - 0.5 * cos(t * turn) + 0.08 * cos(t * (2 * turn));
  });
#undef OPERANDS
  table.add("aten.kaiser_window.{default,periodic,beta}(int window_length, "
            "bool periodic=True, float beta=12.0, " OPTIONS,
            [](int64_t length, bool periodic, double beta, MaybeDType dtype) {
              return window(length, periodic, dtype, [&](Tensor t) {
                auto i0 = [](const Tensor &x) {
                  return call("aten.i0", {x}).as<Tensor>();
                };
                return i0(2 * beta * sqrt(t * (1 - t))) /
                       i0(full({}, beta, t.dtype()));
              });
            });
  table.add("aten.hamming_window.{default,periodic,periodic_alpha,periodic_"
            "alpha_beta}(int window_length, bool periodic=True, float "
            "alpha=0.54, float beta=0.46, " OPTIONS,
            [](int64_t length, bool periodic, double alpha, double beta,
               MaybeDType dtype) {
              return window(length, periodic, dtype, [&](Tensor t) {
                return alpha - beta * cos(t * turn);
              });
            });
}

static void addUniform(Table &table) {
  auto add = [&](double value, StringRef plain, StringRef like,
                 StringRef made) {
    table.laidOut(plain,
                  [=](Exprs sizes, MaybeDType dtype, MaybeFormat format) {
                    return filled(sizes, value, dtype, format);
                  });
    table.laidOut(like, [=](Tensor x, MaybeDType dtype, MaybeFormat format) {
      return filledLike(x, value, dtype, format);
    });
    table.laidOut(made, [=](Tensor x, Exprs sizes, MaybeDType dtype) {
      return filled(sizes, value, dtype.value_or(x.dtype()));
    });
  };
  add(0,
      "aten.zeros|aten.empty.memory_format|aten._efficientzerotensor|prims."
      "empty(SymInt[] size, " OPTIONS,
      "aten.zeros_like|aten.empty_like(Tensor self, " OPTIONS,
      "aten.new_zeros|aten.new_empty(Tensor self, SymInt[] size, " OPTIONS);
  add(1, "aten.ones(SymInt[] size, " OPTIONS,
      "aten.ones_like(Tensor self, " OPTIONS,
      "aten.new_ones(Tensor self, SymInt[] size, " OPTIONS);

  table.laidOut(
      "aten.full|prims.full(SymInt[] size, Scalar fill_value, " OPTIONS,
      filled);
  table.laidOut(
      "aten.full_like|prims.full_like(Tensor self, Scalar fill_value, " OPTIONS,
      filledLike);
  table.laidOut(
      "aten.new_full(Tensor self, SymInt[] size, Scalar fill_value, " OPTIONS,
      [](Tensor x, Exprs sizes, Tensor value, MaybeDType dtype) {
        return filled(sizes, value, dtype.value_or(x.dtype()));
      });
  table.laidOut("aten.scalar_tensor|prims.scalar_tensor(Scalar s, " OPTIONS,
                [](Tensor value, MaybeDType dtype) {
                  return filled({}, value, dtype.value_or(defaultDType()));
                });
}

static void addStrided(Table &table) {
  table.laidOut("aten.empty_strided|prims.empty_strided(SymInt[] size, "
                "SymInt[] stride, " OPTIONS,
                [](Exprs sizes, Exprs strides, MaybeDType dtype) {
                  return builder().emptyStrided(
                      sizes, dtype.value_or(defaultDType()), strides);
                });
  table.laidOut("aten.new_empty_strided(Tensor self, SymInt[] size, SymInt[] "
                "stride, " OPTIONS,
                [](Tensor x, Exprs sizes, Exprs strides, MaybeDType dtype) {
                  return builder().emptyStrided(
                      sizes, dtype.value_or(x.dtype()), strides);
                });
  table.laidOut("aten.empty_permuted|prims.empty_permuted(SymInt[] size, int[] "
                "physical_layout, " OPTIONS,
                [](Exprs sizes, Exprs order, MaybeDType dtype) {
                  return builder().layout(
                      full(sizes, 0, dtype.value_or(defaultDType())),
                      LayoutRule::Order, {}, order);
                });
}

static void addFills(Table &table) {
  table.laidOut(
      "aten.fill.{Scalar,Tensor}|prims.fill(Tensor self, Tensor value)",
      [](Tensor x, Tensor value) { return filledLike(x, value); });
  table.view("aten.fill_.{Scalar,Tensor}(Tensor self, Tensor value)",
             fillInPlace);
  table.laidOut("aten.zero(Tensor self)",
                [](Tensor x) { return filledLike(x, 0); });
  table.view("aten.zero_(Tensor self)",
             [](Tensor x) { return fillInPlace(x, 0); });
  table.view("aten.fill_diagonal_(Tensor self, Scalar fill_value, bool "
             "wrap=False)",
             fillDiagonal);
}

static void addSequences(Table &table) {
  table.add(
      "aten.arange(Scalar end, " OPTIONS,
      [](Tensor end, MaybeDType dtype) { return arange(0, end, 1, dtype); });
  table.add("aten.arange.{start,start_step}(Scalar start, Scalar end, Scalar "
            "step=1, " OPTIONS,
            arange);
  table.add(
      "prims.iota(SymInt length, *, SymInt start, SymInt step, ScalarType "
      "dtype, Device? device=None, bool requires_grad=False)",
      [](Expr length, Expr start, Expr step, DType dtype) {
        requireKind(dtype, Integers);
        require(step != 0, "step must be nonzero");
        return sequence(length, start, step, dtype);
      });
#define OPERANDS                                                               \
  ".{default,Tensor_Tensor,Tensor_Scalar,Scalar_Tensor}(Tensor start, Tensor " \
  "end, int steps, "
  table.add("aten.linspace" OPERANDS OPTIONS, linspace);
  table.add("aten.logspace" OPERANDS "float base=10.0, " OPTIONS, logspace);
#undef OPERANDS
  table.add("aten.eye(SymInt n, " OPTIONS,
            [](Expr n, MaybeDType dtype) { return eye(n, n, dtype); });
  table.add("aten.eye.m(SymInt n, SymInt m, " OPTIONS, eye);
  auto triangle = [&](StringRef schema, bool lower) {
    table.add(schema,
              [=](Expr rows, Expr columns, int64_t offset, MaybeDType dtype) {
                return triangleIndices(lower, rows, columns, offset, dtype);
              });
  };
  triangle("aten.tril_indices(int row, int col, int offset=0, " OPTIONS, true);
  triangle("aten.triu_indices(int row, int col, int offset=0, " OPTIONS, false);
}

#undef OPTIONS

void addFactories(Table &table) {
  addUniform(table);
  addStrided(table);
  addFills(table);
  addSequences(table);
  addSignalWindows(table);
  table.laidOut("prims.maximum_value(ScalarType dtype)",
                [](DType dtype) { return limitOf(dtype, /*largest=*/true); });
  table.laidOut("prims.minimum_value(ScalarType dtype)",
                [](DType dtype) { return limitOf(dtype, /*largest=*/false); });
}

} // namespace thunderc::importer
