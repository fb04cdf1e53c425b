//===- Draws.cpp - New random tensors, and random fills -------------------===//

#include "Operations/Along.h"
#include "Operations/Random/Generator.h"
#include "Values/Precision.h"

#include <numbers>

namespace thunderc::importer {

#define GENERATOR "*, Generator? generator=None)"
#define OPTIONS                                                                \
  "*, ScalarType? dtype=None, MemoryFormat? memory_format=None, Generator? "   \
  "generator=None, Layout? layout=None, Device? device=None, bool? "           \
  "pin_memory=None, bool requires_grad=False)"

/// Refuses the trace if both numbers are constants, and else fails the call.
static void requireOrdered(const Tensor &low, const Tensor &high, bool isStrict,
                           StringRef message) {
  if (!low.constant() || !high.constant())
    return assertAll(isStrict ? low < high : low <= high, message);
  bool areWhole = low.is(Integers) && high.is(Integers);
  std::partial_ordering order =
      areWhole ? Object(low).as<int64_t>() <=> Object(high).as<int64_t>()
               : Object(low).as<double>() <=> Object(high).as<double>();
  require(isStrict ? order < 0 : order <= 0, "{0}", message);
}

static Tensor uniform(ArrayRef<Expr> shape, DType dtype, const Tensor &from,
                      const Tensor &to) {
  if (is(dtype, Complexes)) {
    Tensor first = uniform(shape, realType(dtype), from, to);
    return makeComplex(first, uniform(shape, realType(dtype), from, to));
  }
  Tensor unit = randomUniform(shape, dtype);
  requireOrdered(from, to, /*isStrict=*/false,
                 "expected a range [from, to), but from > to");
  Tensor low = checkedCast(from, dtype), high = checkedCast(to, dtype);
  Tensor x = (unit * (high.widen() - low.widen()) + low.widen()).to(dtype);
  return where(x == high, low, x);
}

static Tensor normal(ArrayRef<Expr> shape, DType dtype, const Tensor &mean,
                     const Tensor &deviation) {
  require(!deviation.is(Complexes), "expected a real standard deviation");
  requireOrdered(0, deviation, /*isStrict=*/false, "normal expects std >= 0.0");
  return (randomNormal(shape, dtype) * deviation + mean).to(dtype);
}

/// The largest n for which the dtype holds each of 0, 1, ..., n exactly.
static int64_t largestWhole(DType dtype) {
  if (is(dtype, Floats))
    return int64_t{1} << digitsOf(dtype);
  return is(dtype, Bools)
             ? 1
             : static_cast<int64_t>(llvm::maxUIntN(std::min(
                   8 * info(dtype).bytes - info(dtype).isSigned, 63U)));
}

/// Both ends are included. As in eager, it is the remainder of 64 bits.
static Tensor integers(ArrayRef<Expr> shape, DType dtype, const Tensor &low,
                       const Tensor &high) {
  requireKind(dtype, Ordered);
  Tensor span = high.to(DType::U64) - low.to(DType::U64) + 1;
  Tensor bits = randomBits(shape);
  bits = where(span == 0, bits, apply(Function::Remainder, {bits, span}));
  return (bits.to(DType::I64) + low).to(dtype);
}

static Tensor integersBelow(ArrayRef<Expr> shape, DType dtype,
                            const Tensor &low, const Tensor &end) {
  requireOrdered(low, end, /*isStrict=*/true,
                 "expected 'from' to be less than 'to'");
  if (is(dtype, Bits) && info(dtype).bytes < 8) {
    int64_t most = largestWhole(dtype);
    requireOrdered(info(dtype).isSigned && !is(dtype, Bools) ? -most - 1 : 0,
                   low, /*isStrict=*/false,
                   "'from' is out of bounds for the dtype");
    requireOrdered(end, most + 1, /*isStrict=*/false,
                   "to - 1 is out of bounds for the dtype");
  }
  Tensor drawn = integers(shape, dtype, low, end - 1);
  if (!is(dtype, Floats))
    return drawn;
  // Rounding must not take it out of the range.
  auto inwards = [&](double direction) {
    return apply(Function::Nextafter, {drawn, fullLike(drawn, direction)});
  };
  Tensor whole = drawn.to(DType::F64);
  return where(whole >= end, inwards(-infinity),
               where(whole < low, inwards(infinity), drawn));
}

static Tensor permutation(Expr count, MaybeDType dtype) {
  require(demandAtMost(0, count), "n must be non-negative, but got {0}", count);
  require(!dtype || demandAtMost(count - 1, largestWhole(*dtype)),
          "n is too large for the dtype");
  return Tensor(builder().argsort(randomBits(count).to(DType::I64), 0,
                                  /*descending=*/false, count))
      .to(dtype.value_or(DType::I64));
}

static Tensor like(const Tensor &values, const Tensor &x,
                   MaybeFormat format = {}) {
  return layoutLike(values, x, format.value_or(MemoryFormat::Preserve));
}

static void addNewTensors(Table &table) {
  auto add = [&](StringRef plain, StringRef modelled, auto draw) {
    table.add(plain, [=](Exprs sizes, MaybeDType given) {
      DType dtype = given.value_or(defaultDType());
      return draw(sizes, dtype).to(dtype);
    });
    table.laidOut(modelled,
                  [=](Tensor x, MaybeDType given, MaybeFormat format) {
                    DType dtype = given.value_or(x.dtype());
                    return like(draw(x.shape(), dtype).to(dtype), x, format);
                  });
  };
  add("aten.rand.{default,generator}(SymInt[] size, " OPTIONS,
      "aten.rand_like.{default,generator}(Tensor self, " OPTIONS,
      randomUniform);
  add("aten.randn.{default,generator}|thunder.randn(SymInt[] size, " OPTIONS,
      "aten.randn_like.{default,generator}(Tensor self, " OPTIONS,
      randomNormal);
  auto whole = [](Tensor low, Tensor end, Exprs sizes, MaybeDType dtype) {
    return integersBelow(sizes, dtype.value_or(DType::I64), low, end);
  };
  table.add("aten.randint.{low,low_generator}|thunder.randint(SymInt low, "
            "SymInt high, SymInt[] size, " OPTIONS,
            whole);
  table.add(
      "aten.randint.{default,generator}(SymInt high, SymInt[] size, " OPTIONS,
      [=](Tensor end, Exprs sizes, MaybeDType dtype) {
        return whole(0, end, sizes, dtype);
      });
  auto wholeLike = [](Tensor x, Tensor low, Tensor end, MaybeDType dtype,
                      MaybeFormat format) {
    return like(integersBelow(x.shape(), dtype.value_or(x.dtype()), low, end),
                x, format);
  };
  table.laidOut("aten.randint_like.{low_dtype,low_generator_dtype}(Tensor "
                "self, SymInt low, SymInt high, " OPTIONS,
                wholeLike);
  table.laidOut(
      "aten.randint_like.{default,generator,Tensor,Tensor_generator}(Tensor "
      "self, Tensor high, " OPTIONS,
      [=](Tensor x, Tensor end, MaybeDType dtype, MaybeFormat format) {
        return wholeLike(x, 0, end.item(), dtype, format);
      });
  table.add("aten.randperm.{default,generator}(SymInt n, " OPTIONS,
            permutation);
}

static void addNormals(Table &table) {
  table.add("aten.normal.{Tensor_Tensor,Tensor_float,float_Tensor}(Tensor "
            "mean, Tensor std=1, " GENERATOR,
            [](Tensor mean, Tensor deviation) {
              return normal(broadcastShape({mean, deviation}),
                            (mean.isNumber() ? deviation : mean).dtype(), mean,
                            deviation);
            });
  table.add(
      "aten.normal.float_float(float mean, float std, SymInt[] size, " OPTIONS,
      [](Tensor mean, Tensor deviation, Exprs sizes, MaybeDType dtype) {
        return normal(sizes, dtype.value_or(defaultDType()), mean, deviation);
      });
  table.add("prims.normal(SymInt[] shape, *, Scalar mean, Scalar std, "
            "ScalarType dtype, Device? device=None, bool requires_grad=False, "
            "Generator? generator=None)",
            [](Exprs sizes, Tensor mean, Tensor deviation, DType dtype) {
              return normal(sizes, dtype, mean, deviation);
            });
  table.add(
      "thunder.uniform(SymInt[] shape, Scalar minval, Scalar maxval, " OPTIONS,
      [](Exprs sizes, Tensor low, Tensor high, MaybeDType dtype) {
        return uniform(sizes, dtype.value_or(defaultDType()), low, high);
      });
  table.add("prims.uniform(SymInt[] shape, *, Scalar low, Scalar high, "
            "ScalarType dtype, Device? device=None, SymInt[]? stride=None, "
            "Generator? generator=None)",
            [](Exprs sizes, Tensor low, Tensor high, DType dtype) {
              return uniform(sizes, dtype, low, high);
            });
  auto filled = [](Tensor x, Tensor mean, Tensor deviation) {
    return like(normal(x.shape(), x.dtype(), mean, deviation), x);
  };
  // `normal` takes its first tensor as the mean, so `normal_` cannot derive.
#define OPERANDS "(Tensor self, float mean=0, float std=1, " GENERATOR
  table.laidOut("aten.normal_functional" OPERANDS, filled);
  table.view("aten.normal_" OPERANDS,
             [=](Tensor x, Tensor mean, Tensor deviation) {
               return write(x, filled(x, mean, deviation));
             });
#undef OPERANDS
}

static Tensor bernoulli(Tensor x, Tensor p) {
  requireKind(x.dtype(), Ordered);
  requireKind(p.dtype(), p.isNumber() ? Ordered : Floats);
  for (auto [low, high] : {std::pair<Tensor, Tensor>(0, p), {p, 1}})
    requireOrdered(low, high, /*isStrict=*/false,
                   "expected probabilities between 0 and 1");
  return randomBools(x.shape(), p.isNumber() ? p : p.expand(x.shape()))
      .to(x.dtype());
}

static void addFills(Table &table) {
  table.laidOut(
      "aten.uniform(Tensor self, float from=0, float to=1, " GENERATOR,
      [](Tensor x, Tensor from, Tensor to) {
        return like(uniform(x.shape(), x.dtype(), from, to), x);
      });
  // These are computed in f64 from the shape and the numbers that follow it.
  auto add = [&](StringRef schema, DTypeKinds kinds, auto draw) {
    table.laidOut(schema, [=](ArrayRef<Object> all) {
      auto x = all[0].as<Tensor>();
      requireKind(x.dtype(), kinds);
      return like(
          draw(x.shape(), Object(all.drop_front().drop_back()).as<Tensors>())
              .to(x.dtype()),
          x);
    });
  };
  add("aten.exponential(Tensor self, float lambd=1, " GENERATOR, Floats,
      [](ArrayRef<Expr> shape, const Tensors &rate) {
        requireOrdered(0, rate[0], /*isStrict=*/true, "expected lambda > 0.0");
        return randomExponential(shape) / rate[0];
      });
  add("aten.cauchy(Tensor self, float median=0, float sigma=1, " GENERATOR,
      Floats, [](ArrayRef<Expr> shape, const Tensors &given) {
        requireOrdered(0, given[1], /*isStrict=*/true, "expected sigma > 0.0");
        return given[0] +
               given[1] * tan((randomUniform(shape, DType::F64) - 0.5) *
                              std::numbers::pi);
      });
  add("aten.log_normal(Tensor self, float mean=1, float std=2, " GENERATOR,
      Floats, [](ArrayRef<Expr> shape, const Tensors &given) {
        requireOrdered(0, given[1], /*isStrict=*/true, "expected std > 0.0");
        return exp(normal(shape, DType::F64, given[0], given[1]));
      });
  add("aten.geometric(Tensor self, float p, " GENERATOR, Reals,
      [](ArrayRef<Expr> shape, const Tensors &p) {
        for (auto [low, high] : {std::pair<Tensor, Tensor>(0, p[0]), {p[0], 1}})
          requireOrdered(low, high, /*isStrict=*/true,
                         "expected p to be in (0, 1)");
        return ceil(randomExponential(shape) / -log1p(-p[0]));
      });
  auto whole = [](Tensor x, Tensor from, MaybeTensor to) {
    return like(
        to ? integersBelow(x.shape(), x.dtype(), from, *to)
           : integers(x.shape(), x.dtype(), from, largestWhole(x.dtype())),
        x);
  };
  table.laidOut("aten.random.from(Tensor self, int from, int? to, " GENERATOR,
                whole);
  table.laidOut(
      "aten.random.{default,to}(Tensor self, int? to=None, " GENERATOR,
      [=](Tensor x, MaybeTensor to) { return whole(x, 0, to); });
  table.add("aten.bernoulli(Tensor self, " GENERATOR,
            [](Tensor p) { return bernoulli(p, p); });
  table.add("aten.bernoulli.p(Tensor self, float p, " GENERATOR, bernoulli);
  table.laidOut("aten.bernoulli.Tensor(Tensor self, Tensor p, " GENERATOR,
                [](Tensor x, Tensor p) { return like(bernoulli(x, p), x); });
  table.view(
      "aten.bernoulli_.{Tensor,float}(Tensor self, Tensor p=0.5, " GENERATOR,
      [](Tensor x, Tensor p) { return write(x, bernoulli(x, p)); });
}

#undef OPTIONS
#undef GENERATOR

void addDraws(Table &table) {
  addNewTensors(table);
  addNormals(table);
  addFills(table);
}

} // namespace thunderc::importer
