//===- FewRows.cpp - Attention for a step of decoding ---------------------===//
//
// There are too few queries to fill a vector, and the time goes to reading the
// key-value cache. So vectors run along its rows, and each row is read once for
// all of a task's queries. A long cache is cut into pieces for the threads. The
// thread that finishes last combines them, always in the same order.
//
//===----------------------------------------------------------------------===//

#include "Cpu/Attention/Task.h"
#include "Cpu/Shuffles.h"

using namespace thunderc;
using namespace thunderc::codegen;
using Op = kernel::AttentionOp;

namespace {
class FewRows {
public:
  explicit FewRows(AttentionTask &t);
  Expr emit();

private:
  /// The vectors that each row has in `state`. The sum is one for each lane.
  enum State : uint8_t { Largest, Sum, Shrink, Factor, NumStates };

  void start();
  void multiplyKeys(const Expr &start, const Expr &count);
  void score(const Expr &start, const Expr &count);
  void exponentiate(const Expr &count, Lanes factor);
  void addValues(const Expr &start, const Expr &count);
  Lanes probeSums();
  /// Fills `sums` and `state` from the blocks of keys from `begin` up to `end`.
  void sumBlocks(const Expr &begin, const Expr &end);
  void finish();
  void leavePartials();
  void combine(const Expr &pieces);

  AttentionTask &t;
  int64_t lanes, height;
  /// `products` has, for each row and each key of a vector, lanes to be added.
  Matrix queries, products, scores, sums, state;
  Expr first;
};
} // namespace

FewRows::FewRows(AttentionTask &t)
    : t(t), lanes(t.lanes), height(t.schedule.getGroup()),
      products(t.array(height, lanes * lanes)),
      scores(t.array(height, t.block)),
      state(t.array(height, NumStates * lanes)) {
  t.startScratch(/*hasFew=*/true);
  queries = t.carve(height, t.op.paddedSizeOf(Op::Depth));
  sums = t.carve(height, t.op.paddedSizeOf(Op::Column));
}

void FewRows::start() {
  t.repeat(height, [&](const Expr &i) {
    Expr row = t.rowAt(first, i);
    t.vectors(t.depth, [&](const Expr &j, const Expr &some) {
      t.store(queries, i, j, t.load(t.q, row, j, some));
    });
    t.vectors(t.columns, [&](const Expr &j, const Expr &) {
      t.store(sums, i, j, t.constant(0));
    });
    t.store(state, i, Largest * lanes, t.lowest());
    t.store(state, i, Sum * lanes, t.constant(0));
  });
}

/// Fills `products` for up to a vector of keys.
void FewRows::multiplyKeys(const Expr &start, const Expr &count) {
  t.repeat(lanes, [&](const Expr &k) {
    Expr key = count == lanes ? start + k : t.name(start + min(k, count - 1));
    Values totals = t.vectors(
        t.depth, Values(height, t.constant(0)), /*unrolled=*/true,
        [&](const Expr &j, const Expr &some, ValueRange in) {
          Lanes x = t.load(t.k, key, j, some);
          Values out;
          for (int64_t i : llvm::seq(height))
            out.push_back(mulAdd(x, t.load(queries, i, j), t.wrap(in[i])));
          return out;
        });
    for (int64_t i : llvm::seq(height))
      t.store(products, i, k * lanes, t.wrap(totals[i]));
  });
}

void FewRows::score(const Expr &start, const Expr &count) {
  Lanes scale = t.scale();
  t.vectors(count, [&](const Expr &key, const Expr &some) {
    multiplyKeys(start + key, some);
    t.repeat(height, [&](const Expr &i) {
      Values vectors;
      for (int64_t k : llvm::seq(lanes))
        vectors.push_back(t.load(products, i, k * lanes));
      auto add = [&](Value x, Value y) -> Value {
        return t.wrap(x) + t.wrap(y);
      };
      Lanes x = t.wrap(foldEach(t.b, vectors, add)) * scale;
      Expr row = t.rowAt(first, i), seen = some;
      if (t.op.getMask())
        x = t.masked(x, t.biasOf(t.loadStored(t.mask, row, start + key, some)));
      if (t.op.getModified()) {
        Modifier modifier = t.modifier();
        modifier.moveTo(Op::Row, row);
        modifier.moveTo(Op::Key, start + key, some, lanes);
        x = t.wrap(modifier.modify(x));
      }
      if (t.op.getCausal())
        seen = min(seen, t.positionOf(row) + 1 - start - key);
      t.store(scores, i, key,
              select(t.firstLanes(seen), x, -AttentionTask::infinity));
    });
  });
}

/// Turns the scores into weights, and brings the state up to date.
void FewRows::exponentiate(const Expr &count, Lanes factor) {
  t.repeat(height, [&](const Expr &i) {
    auto sweep = [&](Lanes start, auto step) {
      return t.wrap(t.repeat(ceilDiv(count, lanes), Value(start),
                             [&](const Expr &k, ValueRange in) {
                               return Values{step(k * lanes, t.wrap(in[0]))};
                             })[0]);
    };
    Lanes before = t.load(state, i, Largest * lanes);
    Lanes largest = sweep(before, [&](const Expr &key, Lanes x) {
      return atLeast(x, t.load(scores, i, key));
    });
    largest =
        t.reduceLanes(largest, [](Lanes x, Lanes y) { return atLeast(x, y); });
    Lanes total = sweep(t.constant(0), [&](const Expr &key, Lanes sum) {
      Lanes weight = t.weigh(t.load(scores, i, key), largest) * factor;
      t.store(scores, i, key, weight);
      return sum + weight;
    });
    Lanes shrink = t.weigh(before, largest);
    t.store(state, i, Largest * lanes, largest);
    t.store(state, i, Shrink * lanes, shrink);
    t.store(state, i, Factor * lanes, factor);
    t.store(state, i, Sum * lanes,
            mulAdd(t.load(state, i, Sum * lanes), shrink, total));
  });
}

void FewRows::addValues(const Expr &start, const Expr &count) {
  auto strip = [&](const Expr &left, const Expr &width) {
    int64_t vectors = ceilDiv(width, lanes).range().max;
    auto values = [&](int64_t vector, const Expr &key) -> Value {
      int64_t j = vector * lanes;
      return t.load(t.v, start + key, left + j, min(width - j, lanes));
    };
    auto weight = [&](int64_t i, int64_t, const Expr &key) -> Value {
      return t.loadOne(scores, i, key);
    };
    Microkernel microkernel =
        t.microkernel(height, vectors, /*isUnrolled=*/false);
    Values totals =
        microkernel.add(t, {count}, {values, weight}, microkernel.start());
    ArrayRef<Value> rest = totals;
    for (int64_t i : llvm::seq(height))
      for (int64_t j = 0; j < vectors * lanes; j += lanes) {
        Lanes before = t.load(sums, i, left + j);
        t.store(sums, i, left + j,
                mulAdd(before, t.load(state, i, Shrink * lanes),
                       t.wrap(rest.consume_front())));
      }
  };
  // Half the registers hold sums. A symbolic width is mostly a multiple of four
  // vectors.
  constexpr int64_t maxVectors = 8, maxSymbolicVectors = 4;
  int64_t most = t.columns.isConstant() ? maxVectors : maxSymbolicVectors;
  int64_t width =
      std::clamp<int64_t>(kernel::cpuOf(t.op).getVectorRegisters() / 2 / height,
                          1, most) *
      lanes;
  Expr strips = t.name(floorDiv(t.columns, width)),
       left = mod(t.columns, width);
  t.repeat(strips, [&](const Expr &k) { strip(k * width, width); });
  if (left.isConstant() && left != 0)
    return strip(strips * width, left);
  t.vectors(left, [&](const Expr &j, const Expr &some) {
    strip(strips * width + j, some);
  });
}

/// Zeros, or NaN for a sum that is not finite.
Lanes FewRows::probeSums() {
  return t.wrap(t.vectors(t.columns, Value(t.constant(0)), /*unrolled=*/false,
                          [&](const Expr &j, const Expr &, ValueRange in) {
                            Lanes probe = t.wrap(in[0]);
                            for (int64_t i : llvm::seq(height))
                              probe = mulAdd(t.load(sums, i, j), 0, probe);
                            return Values{probe};
                          })[0]);
}

void FewRows::finish() {
  t.repeat(t.countFrom(t.rows, first, height), [&](const Expr &i) {
    Lanes factor = t.normalizer(
        t.reduceLanes(t.load(state, i, Sum * lanes), std::plus<>()));
    t.vectors(t.columns, [&](const Expr &j, const Expr &some) {
      t.store(t.result, first + i, j, t.load(sums, i, j) * factor, some);
    });
  });
}

/// Stores this piece's result for `combine`. Each row has the weighted mean of
/// the values, then the largest score and the sum of the weights.
void FewRows::leavePartials() {
  Matrix partials = t.partials();
  t.repeat(height, [&](const Expr &i) {
    Expr row = t.piece * height + i;
    Lanes sum = t.reduceLanes(t.load(state, i, Sum * lanes), std::plus<>());
    Lanes factor = select(isEqual(sum, 0), 0, t.constant(1) / sum);
    t.vectors(t.columns, [&](const Expr &j, const Expr &some) {
      t.store(partials, row, j, t.load(sums, i, j) * factor, some);
    });
    t.store(partials, row, t.columns, t.load(state, i, Largest * lanes), 1);
    t.store(partials, row, t.columns + 1,
            sum / t.load(state, i, Factor * lanes), 1);
  });
}

void FewRows::combine(const Expr &pieces) {
  Matrix partials = t.partials();
  t.repeat(t.countFrom(t.rows, first, height), [&](const Expr &i) {
    auto fold = [&](Lanes start, auto step) {
      return t.wrap(
          t.repeat(pieces, Value(start), [&](const Expr &piece, ValueRange in) {
            return Values{step(piece * height + i, t.wrap(in[0]))};
          })[0]);
    };
    auto largestOf = [&](const Expr &row) {
      return t.loadOne(partials, row, t.columns);
    };
    Lanes largest = fold(t.lowest(), [&](const Expr &row, Lanes x) {
      return atLeast(x, largestOf(row));
    });
    Lanes total = fold(t.constant(0), [&](const Expr &row, Lanes sum) {
      Lanes weight = t.loadOne(partials, row, t.columns + 1) *
                     t.weigh(largestOf(row), largest);
      t.store(partials, row, t.columns + 1, weight, 1);
      return sum + weight;
    });
    Lanes factor = t.normalizer(total);
    t.vectors(t.columns, [&](const Expr &j, const Expr &some) {
      Lanes mean = fold(t.constant(0), [&](const Expr &row, Lanes sum) {
        return mulAdd(t.load(partials, row, j, some),
                      t.loadOne(partials, row, t.columns + 1) * factor, sum);
      });
      t.store(t.result, first + i, j, mean, some);
    });
  });
}

void FewRows::sumBlocks(const Expr &begin, const Expr &end) {
  t.withoutOverflow([&](Lanes factor) {
    start();
    t.repeat(end - begin, [&](const Expr &step) {
      Expr start = (begin + step) * t.block;
      Expr count = t.countFrom(t.keys, start, t.block);
      score(start, count);
      exponentiate(count, factor);
      addValues(start, count);
    });
    return probeSums();
  });
}

Expr FewRows::emit() {
  Expr most = t.op.getPieces() ? t.op.getPieces()->front() : 1;
  // A cache that is only partly filled uses fewer pieces.
  Expr pieces =
      t.name(max(min(most, floorDiv(t.keys, Op::minKeysPerPiece)), 1));
  Expr blocks = ceilDiv(t.keys, t.block);
  auto emitTask = [&](const Expr &, const Expr &firstRow) {
    first = firstRow;
    t.ifLess(t.piece, pieces, [&] {
      sumBlocks(t.name(floorDiv(blocks * t.piece, pieces)),
                t.name(floorDiv(blocks * (t.piece + 1), pieces)));
      if (provablyLessEqual(most, 1))
        return finish();
      t.ifLess(pieces, 2, [&] { finish(); });
      t.ifLess(1, pieces, [&] {
        leavePartials();
        // The last to arrive finds pieces - 1 before it.
        t.ifLess(pieces - 2, t.name(t.arrive(), Range::highest),
                 [&] { combine(pieces); });
      });
    });
  };
  return t.tasks(height, emitTask, most);
}

Expr codegen::emitFewRows(AttentionTask &task) { return FewRows(task).emit(); }
