//===- ManyRows.cpp - Attention with vectors along the queries ------------===//

#include "Cpu/Attention/ManyRows.h"
#include "Cpu/Shuffles.h"
#include "thunderc/Kernel/Targets.h"

using namespace thunderc;
using namespace thunderc::codegen;
using Op = kernel::AttentionOp;

ManyRows::ManyRows(AttentionTask &t)
    : t(t), lanes(t.lanes), width(llvm::alignTo(t.schedule.getLanes(), lanes)),
      hasMaskRows(t.op.getMap().getIndices()[Op::Mask].usesAxis(Op::Row)),
      scores(t.array(t.block, width)), state(t.array(NumStates, width)),
      square(t.array(lanes, lanes)), measured(t.elements, DType::I64, 1, 1),
      magnitude(t.array(1, lanes)) {
  Expr depth = t.op.paddedSizeOf(Op::Depth);
  Expr columns = t.op.paddedSizeOf(Op::Column);
  t.startScratch(/*hasFew=*/false);
  queries = t.carve(depth, width);
  sums = t.carve(columns, width);
  if (isHalf(t.op.getKeys().getType().getDtype())) {
    wideKeys = t.carve(t.block, depth);
    wideValues = t.carve(t.block, columns);
  }
}

/// Transposes a square, given by its rows. Those go through the stack, so that
/// their code is a loop and not a copy for each.
Values ManyRows::transposed(function_ref<Lanes(const Expr &)> rowAt) {
  t.repeat(lanes, [&](const Expr &i) { t.store(square, i, 0, rowAt(i)); });
  Values rows;
  for (int64_t i : llvm::seq(lanes))
    rows.push_back(t.load(square, i, 0));
  transpose(t.b, rows);
  return rows;
}

/// For each i below `count`, computes the sum over the terms of element(i,
/// term) * vectors[term], and hands it to `finish`. If `count` is odd, it may
/// also finish i = count. `ahead` may prefetch.
void ManyRows::multiply(const Expr &count, const Expr &terms,
                        const Matrix &vectors,
                        function_ref<Lanes(const Expr &, const Expr &)> element,
                        function_ref<void(const Expr &, int64_t, Lanes)> finish,
                        function_ref<void(const Expr &, const Expr &)> ahead) {
  auto tile = [&](const Expr &top, ArrayRef<Expr> sources) {
    auto right = [&](int64_t vector, const Expr &term) -> Value {
      return t.load(vectors, term, vector * lanes);
    };
    auto left = [&](int64_t row, int64_t, const Expr &term) -> Value {
      return element(sources[row], term);
    };
    auto prefetch = [&](const Expr &term, int64_t group) {
      if (ahead && group > 1)
        for (const Expr &i : sources)
          ahead(i, term);
    };
    // Unrolling gains 3%. Only whole tiles are worth the code, and symbolic
    // strides would take too many registers.
    bool unrolls = std::ssize(sources) == t.schedule.getTileRows() &&
                   t.depth.isConstant() && t.columns.isConstant();
    Microkernel microkernel =
        t.microkernel(std::ssize(sources), width / lanes, unrolls);
    Values totals = microkernel.add(t, {terms}, {right, left, prefetch},
                                    microkernel.start());
    ArrayRef<Value> rest = totals;
    for (int64_t i : llvm::seq(std::ssize(sources)))
      for (int64_t lane : registers())
        finish(top + i, lane, t.wrap(rest.consume_front()));
  };
  auto whole = [&](const Expr &top, int64_t height) {
    tile(top, llvm::map_to_vector(llvm::seq(height),
                                  [&](int64_t i) { return top + i; }));
  };

  int64_t height = t.schedule.getTileRows();
  Expr tiles = t.name(floorDiv(count, height)), left = mod(count, height);
  t.repeat(tiles, [&](const Expr &k) { whole(k * height, height); });
  if (left == 0)
    return;
  if (left.isConstant())
    return whole(tiles * height, left.hint());
  t.repeat(ceilDiv(left, 2), [&](const Expr &k) {
    Expr top = t.name(tiles * height + k * 2);
    tile(top, {top, t.name(min(top + 1, count - 1))});
  });
}

/// Transposes the task's queries, and clears its sums and its state.
void ManyRows::start() {
  t.repeat(width / lanes, [&](const Expr &k) {
    t.vectors(t.depth, [&](const Expr &column, const Expr &count) {
      Values columns = transposed([&](const Expr &i) {
        return t.load(t.q, t.rowAt(first, k * lanes + i), column, count);
      });
      for (auto [j, vector] : llvm::enumerate(columns))
        t.store(queries, column + static_cast<int64_t>(j), k * lanes,
                t.wrap(vector));
    });
    t.store(state, Largest, k * lanes, t.lowest());
    t.store(state, Sum, k * lanes, t.constant(0));
  });
  t.repeat(t.columns, [&](const Expr &column) {
    for (int64_t lane : registers())
      t.store(sums, column, lane, t.constant(0));
  });
  if (!t.op.getCausal())
    return;
  // Each row's position is relative to the first row's, so that a float holds
  // it exactly.
  t.repeat(width, [&](const Expr &i) {
    t.storeOne(state, Position, i,
               t.toFloat(t.positionOf(first + i) - t.positionOf(first)));
  });
}

/// The rows of the keys or the values from `start` on, as f32 or f64.
Matrix ManyRows::blockOf(const Matrix &m, const Matrix &widened,
                         const Expr &start, const Expr &count,
                         const Expr &length) {
  Matrix block = m;
  block.offset = [=](const Expr &i, const Expr &j) {
    return m.offset(start + i, j);
  };
  if (!widened.base)
    return block;
  t.repeat(count, [&](const Expr &i) {
    t.vectors(length, {}, /*unrolled=*/true,
              [&](const Expr &j, const Expr &some, ValueRange) {
                t.store(widened, i, j, t.load(block, i, j, some));
                return Values();
              });
  });
  return widened;
}

void ManyRows::addMask(const Expr &start, const Span &span) {
  auto add = [&](const Expr &key, const Expr &lane, Lanes bias) {
    t.store(scores, key, lane, t.masked(t.load(scores, key, lane), bias));
  };
  if (!hasMaskRows) {
    Matrix one = t.mask;
    one.repeats = true;
    return t.repeat(span.end - span.biased, [&](const Expr &k) {
      Expr key = span.biased + k;
      Lanes bias = t.biasOf(t.loadStored(one, 0, start + key, lanes));
      for (int64_t lane : registers())
        add(key, lane, bias);
    });
  }
  t.repeat(ceilDiv(span.end - span.biased, lanes), [&](const Expr &step) {
    Expr key = t.name(span.biased + step * lanes);
    Expr some = t.countFrom(t.keys, start + key, lanes);
    t.repeat(width / lanes, [&](const Expr &k) {
      Values biases = transposed([&](const Expr &i) {
        return t.biasOf(t.loadStored(t.mask, t.rowAt(first, k * lanes + i),
                                     start + key, some));
      });
      for (auto [j, bias] : llvm::enumerate(biases))
        add(key + static_cast<int64_t>(j), k * lanes, t.wrap(bias));
    });
  });
}

/// Runs the op's region on each score.
void ManyRows::modify(const Expr &start, const Expr &count) {
  t.vectors(t.countFrom(t.rows, first, width),
            [&](const Expr &lane, const Expr &some) {
              t.repeat(count, [&](const Expr &key) {
                Modifier modifier = t.modifier();
                modifier.moveTo(Op::Row, first + lane, some, lanes);
                modifier.moveTo(Op::Key, start + key);
                Lanes score = t.load(scores, key, lane);
                t.store(scores, key, lane,
                        select(t.firstLanes(some),
                               t.wrap(modifier.modify(score)), score));
              });
            });
}

/// Gives -inf to the keys that a causal row may not see.
void ManyRows::cutDiagonal(const Expr &start, const Expr &count) {
  Expr diagonal = t.positionOf(first) - start;
  Expr from = t.name(min(max(diagonal + 1, 0), count));
  t.repeat(count - from, [&](const Expr &k) {
    Expr key = from + k;
    Lanes position = t.splat(t.toFloat(key - diagonal));
    for (int64_t lane : registers())
      t.store(scores, key, lane,
              select(t.load(state, Position, lane) < position,
                     -AttentionTask::infinity, t.load(scores, key, lane)));
  });
}

/// Turns the scores into weights, and brings the state up to date.
void ManyRows::exponentiate(const Expr &start, const Expr &count,
                            Lanes factor) {
  Values before;
  for (int64_t lane : registers())
    before.push_back(t.load(state, Largest, lane));
  Values largest = t.repeat(count, before, [&](const Expr &key, ValueRange in) {
    Values out;
    for (auto [lane, x] : llvm::zip_equal(registers(), in))
      out.push_back(atLeast(t.wrap(x), t.load(scores, key, lane)));
    return out;
  });

  // The keys go through `exp` as one wide vector, which hides its latency.
  auto weighKeys = [&](const Expr &firstKey, int64_t keys, ValueRange in) {
    Values all, bounds, totals(in);
    for (int64_t k : llvm::seq(keys)) {
      for (int64_t lane : registers())
        all.push_back(t.load(scores, firstKey + k, lane));
      bounds.append(largest);
    }
    Lanes weights = t.weigh(t.wrap(concatenate(t.b, all)),
                            t.wrap(concatenate(t.b, bounds)));
    for (int64_t k : llvm::seq(keys))
      for (auto [lane, total] : llvm::zip_equal(registers(), totals)) {
        Expr key = firstKey + k;
        Lanes weight =
            t.wrap(someLanes(t.b, weights, k * width + lane, lanes)) * factor;
        t.store(scores, key, lane, weight);
        total = t.wrap(total) + weight;
        // Prefetch the next block of the bias: it has more rows than the
        // hardware's prefetcher follows.
        if (hasMaskRows && is(t.mask.dtype, Floats))
          t.prefetch(t.mask, first + lane + mod(key, lanes),
                     start + t.block + key - mod(key, lanes));
      }
    return totals;
  };
  int64_t together =
      std::max<int64_t>(kernel::cpuOf(t.op).getChains() * lanes / width, 1);
  Expr steps = t.name(floorDiv(count, together));
  Values totals = t.repeat(steps, Values(before.size(), t.constant(0)),
                           [&](const Expr &step, ValueRange in) {
                             return weighKeys(step * together, together, in);
                           });
  totals =
      t.repeat(mod(count, together), totals, [&](const Expr &k, ValueRange in) {
        return weighKeys(steps * together + k, 1, in);
      });
  for (auto [lane, now, total] : llvm::zip(registers(), largest, totals)) {
    Lanes shrink = t.weigh(t.load(state, Largest, lane), t.wrap(now));
    t.store(state, Largest, lane, t.wrap(now));
    t.store(state, Shrink, lane, shrink);
    t.store(state, Sum, lane,
            mulAdd(t.load(state, Sum, lane), shrink, t.wrap(total)));
  }
}

/// Takes in one block of keys.
void ManyRows::attend(const Expr &start, const Span &span, Lanes factor) {
  Matrix keys = blockOf(t.k, wideKeys, start, span.end, t.depth);
  Lanes scale = t.scale();
  multiply(
      span.end, t.depth, queries,
      [&](const Expr &key, const Expr &j) { return t.loadOne(keys, key, j); },
      [&](const Expr &key, int64_t lane, Lanes sum) {
        t.store(scores, key, lane, sum * scale);
      },
      [&](const Expr &key, const Expr &j) {
        // Prefetch the values: the second product reads them in an order that
        // the hardware does not predict.
        if (t.keys.range().max > t.block * 2)
          t.prefetch(t.v, start + key, j);
      });
  if (t.op.getMask())
    addMask(start, span);
  if (t.op.getModified())
    modify(start, span.end);
  if (t.op.getCausal())
    cutDiagonal(start, span.end);
  exponentiate(start, span.end, factor);
  Matrix values = blockOf(t.v, wideValues, start, span.end, t.columns);
  multiply(
      t.columns, span.end, scores,
      [&](const Expr &j, const Expr &key) { return t.loadOne(values, key, j); },
      [&](const Expr &j, int64_t lane, Lanes sum) {
        Lanes before = t.load(sums, j, lane);
        t.store(sums, j, lane,
                mulAdd(before, t.load(state, Shrink, lane), sum));
      });
}

void ManyRows::attendAll(const Expr &batch, Lanes factor) {
  // With fewer, finding the margin costs more than skipping blocks saves.
  constexpr int64_t minKeysToSkip = 32;
  bool skips = (t.op.getMask() || t.op.getCausal() || t.op.getVisible()) &&
               !provablyLessEqual(t.keys, std::max(width, minKeysToSkip));
  start();
  std::optional<Lanes> margin;
  Expr end = t.keys;
  if (skips)
    margin = findMargin(batch);
  if (skips && t.op.getCausal()) {
    Lanes seen = t.wrap(t.emit(min(t.positionOf(first + width - 1) + 1, end)));
    Lanes isFinite = t.wrap((*margin < AttentionTask::infinity).any());
    end = t.name(select(isFinite, seen, t.wrap(t.emit(end))), end.range().max);
  }
  t.repeat(ceilDiv(end, t.block), [&](const Expr &step) {
    Expr start = step * t.block, count = t.countFrom(end, start, t.block);
    if (margin && t.op.getVisible()) {
      Expr visible = countVisible(start, count, *margin);
      return t.ifLess(0, visible,
                      [&] { attend(start, {visible, visible}, factor); });
    }
    if (!t.op.getMask())
      return attend(start, {count, count}, factor);
    Span span = classify(start, count, margin);
    if (!margin)
      return attend(start, {span.biased, count}, factor);
    t.ifLess(0, span.end, [&] { attend(start, span, factor); });
  });
}

/// Zeros, or NaN for a sum that is not finite.
Lanes ManyRows::probeSums() {
  Values probes = t.repeat(
      t.columns, Values(width / lanes, t.constant(0)),
      [&](const Expr &column, ValueRange in) {
        Values out;
        for (auto [lane, probe] : llvm::zip_equal(registers(), in))
          out.push_back(mulAdd(t.load(sums, column, lane), 0, t.wrap(probe)));
        return out;
      });
  Lanes total = t.constant(0);
  for (Value probe : probes)
    total = total + t.wrap(probe);
  return total;
}

/// Divides the sums, and stores them transposed back.
void ManyRows::finish() {
  t.vectors(t.countFrom(t.rows, first, width),
            [&](const Expr &lane, const Expr &height) {
              Lanes factor = t.normalizer(t.load(state, Sum, lane));
              t.vectors(t.columns, [&](const Expr &column, const Expr &count) {
                Values rows;
                for (int64_t j : llvm::seq(lanes))
                  rows.push_back(t.load(sums, column + j, lane) * factor);
                transpose(t.b, rows);
                for (auto [i, row] : llvm::enumerate(rows))
                  t.store(square, static_cast<int64_t>(i), 0, t.wrap(row));
                t.repeat(height, [&](const Expr &i) {
                  t.store(t.result, first + lane + i, column,
                          t.load(square, i, 0), count);
                });
              });
            });
}

Expr ManyRows::emit() {
  measured.store(t, 0, t.emit(-1));
  return t.tasks(width, [&](const Expr &batch, const Expr &firstRow) {
    first = firstRow;
    t.withoutOverflow([&](Lanes factor) {
      attendAll(batch, factor);
      return probeSums();
    });
    finish();
  });
}

Expr codegen::emitManyRows(AttentionTask &task) {
  return ManyRows(task).emit();
}
