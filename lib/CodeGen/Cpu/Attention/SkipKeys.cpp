//===- SkipKeys.cpp - Finding the keys that get no weight -----------------===//

#include "Cpu/Attention/ManyRows.h"

using namespace thunderc;
using namespace thunderc::codegen;
using Op = kernel::AttentionOp;
namespace arith = mlir::arith;

/// The sum of the squares of a matrix, plus at least 1, which makes up for
/// squares that underflow.
Lanes ManyRows::sumOfSquares(const Matrix &m, const Expr &count,
                             const Expr &length) {
  Value one = t.constant(1);
  Values total = t.repeat(count, one, [&](const Expr &i, ValueRange before) {
    Values row = t.vectors(
        length, Value(t.constant(0)), /*unrolled=*/true,
        [&](const Expr &column, const Expr &some, ValueRange sum) -> Values {
          Lanes x = t.load(m, i, column, some);
          return {mulAdd(x, x, t.wrap(sum[0]))};
        });
    return Values{t.wrap(before[0]) + t.wrap(row[0])};
  });
  return t.reduceLanes(t.wrap(total[0]), std::plus<>());
}

/// How far below a row's largest score a bias has to be, to give a weight of
/// exactly 0 whatever the product is. It is not finite if a query, key or value
/// is not: a key without weight still spreads those, and cannot be skipped.
Lanes ManyRows::findMargin(const Expr &batch) {
  // exp(-x) is 0 well before this, even in f64.
  constexpr double underflow = 1600;
  Value number = t.emit(batch);
  ifThen(t.b, differs(t.wrap(measured.load(t, 0, 1)), t.wrap(number)), [&] {
    measured.store(t, 0, number);
    Lanes ofKeys = sumOfSquares(t.k, t.keys, t.depth);
    t.store(magnitude, 0, 0, ofKeys + sumOfSquares(t.v, t.keys, t.columns));
  });
  // By the Cauchy-Schwarz inequality.
  Lanes squares = sumOfSquares(queries, t.depth, width);
  Lanes bound = t.apply(Function::Sqrt, squares * t.load(magnitude, 0, 0));
  return bound * abs(t.scale()) * 2 + underflow;
}

/// Finds which keys of a block the mask changes, and which it leaves any
/// weight, from the OR and the AND of the bits of the task's rows.
ManyRows::Span ManyRows::classify(const Expr &start, const Expr &count,
                                  std::optional<Lanes> margin) {
  Lanes floor = t.constant(-AttentionTask::infinity);
  if (margin) {
    Lanes lowest = t.load(state, Largest, 0);
    for (int64_t lane : llvm::drop_begin(registers()))
      lowest = atMost(lowest, t.load(state, Largest, lane));
    lowest =
        t.reduceLanes(lowest, [](Lanes x, Lanes y) { return atMost(x, y); });
    floor = atMost(lowest - *margin, 0);
  }
  bool isBool = t.mask.dtype == DType::Bool;
  int64_t height = hasMaskRows ? width : 1;
  auto visit = [&](const Expr &key, const Expr &some, ValueRange span) {
    auto loadRow = [&](const Expr &i) {
      return t.loadStored(t.mask, t.rowAt(first, i), start + key, some);
    };
    Lanes top = loadRow(0);
    Values bits(2, top.bits());
    // Two rows at a time, which halves the loop's overhead.
    bits = t.repeat(height / 2, bits, [&](const Expr &i, ValueRange in) {
      Lanes x = loadRow(i * 2).bits(), y = loadRow(i * 2 + 1).bits();
      return Values{t.wrap(in[0]) | (x | y), t.wrap(in[1]) & (x & y)};
    });
    auto bias = [&](Value x) {
      return t.biasOf(top.isFloat() ? t.wrap(x).asFloats() : t.wrap(x));
    };
    // Fewer bits make a negative float less negative, and more keep a NaN.
    Lanes any = bias(bits[0]), all = bias(bits[1]), inside = t.firstLanes(some);
    Lanes weighs =
        (isBool ? any : all).compare(arith::CmpFPredicate::UGE, floor) |
        isNan(any);
    Lanes changes = differs(isBool ? all : any, 0);
    Lanes here = t.wrap(t.emit(key));
    return Values{select(t.wrap((changes & inside).any()),
                         atMost(t.wrap(span[0]), here), t.wrap(span[0])),
                  select(t.wrap((weighs & inside).any()),
                         t.wrap(t.emit(key + some)), t.wrap(span[1]))};
  };
  Values span =
      t.vectors(count, {t.emit(t.block), t.emit(0)}, /*unrolled=*/false, visit);
  return {t.name(span[0], t.block), t.name(span[1], t.block)};
}

/// Of a block's keys, the end of those that any row sees, by whole vectors.
Expr ManyRows::countVisible(const Expr &start, const Expr &count,
                            Lanes margin) {
  auto visit = [&](const Expr &key, const Expr &some, ValueRange end) {
    Values seen = t.repeat(
        t.countFrom(t.rows, first, width), Value(t.firstLanes(0)),
        [&](const Expr &row, ValueRange before) {
          Modifier modifier = t.modifier();
          modifier.moveTo(Op::Row, first + row);
          modifier.moveTo(Op::Key, start + key, some, lanes);
          return Values{t.wrap(before[0]) | t.wrap(modifier.isVisible())};
        });
    // A hidden key still spreads a value that is not finite.
    Lanes matters = (t.wrap(seen[0]) & t.firstLanes(some)) | isNan(margin * 0);
    return Values{select(t.wrap(matters.any()), t.wrap(t.emit(key + some)),
                         t.wrap(end[0]))};
  };
  return t.name(t.vectors(count, t.emit(0), /*unrolled=*/false, visit)[0],
                t.block);
}
