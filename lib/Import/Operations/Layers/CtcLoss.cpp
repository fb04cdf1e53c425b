//===- CtcLoss.cpp - Connectionist temporal classification ----------------===//
//
// After Graves et al., 2006. A target of L labels has 2L + 1 states: its
// labels, with a blank before, between and after them. At each step of time a
// path stays in its state, moves to the next, or skips a blank between
// different labels. The loss is minus the logarithm of the probability of all
// paths.
//
//===----------------------------------------------------------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Losses.h"
#include "Values/Loops.h"

#include <numeric>

namespace thunderc::importer {

namespace {

/// One length for each sample, given as a tensor or as a list.
struct Lengths {
  Lengths(StringRef name, const Object &given, const Expr &batch);
  Expr longest() const {
    return bound ? *bound : sizeFromData(amax(column, {0, 1}));
  }

  Tensor column;
  std::optional<Expr> bound;
};

struct Lattice {
  /// `count` is the number of states, if that is decided already.
  Lattice(const Tensor &x, const Tensor &targets, const Object &inputLengths,
          const Object &targetLengths, int64_t blank,
          std::optional<Expr> count = {});

  /// The log probabilities of the paths from one end to each state: those after
  /// the last step, and those of every step. `direction` is 1 or -1.
  Tensors sweep(int64_t direction, bool keepsSteps) const;
  Tensor losses(const Tensor &reached) const;

  /// Columns, by sample.
  Tensor duration, lastState;
  /// By sample and state.
  Tensor states, labels;
  /// By time, sample and state: the log probability of the state's label.
  Tensor emissions;
};

} // namespace

Lengths::Lengths(StringRef name, const Object &given, const Expr &batch) {
  if (given.sequence()) {
    auto items = given.as<Exprs>();
    column = vectorOf(items);
    bound =
        std::accumulate(items.begin(), items.end(), Expr(0),
                        [](const Expr &a, const Expr &b) { return max(a, b); });
  } else {
    column = given.as<Tensor>();
    requireKind(column.dtype(), Integers);
  }
  require(demandEqual(column.numel(), batch), "expected {0} {1}, but got {2}",
          batch, name, column.numel());
  column = column.to(DType::I64).reshape({batch, 1});
  builder().check(column >= 0, FailureKind::Assertion,
                  name.str() + " must not be negative");
}

static Expr batchOf(const Tensor &x) {
  requireRank("log_probs", x, 3, 3);
  require(x.is(Floats) && !isHalf(x.dtype()), "not implemented for dtype {0}",
          x.dtype());
  require(demandElements(x.shape()),
          "log_probs must not be empty, but has shape {0}", x.shape());
  return x.size(1);
}

Lattice::Lattice(const Tensor &x, const Tensor &targets,
                 const Object &inputLengths, const Object &targetLengths,
                 int64_t blank, std::optional<Expr> count) {
  Expr batch = batchOf(x);
  require(demandIndexes(blank, x.size(2)),
          "blank must be one of the {0} classes, but is {1}", x.size(2), blank);
  requireRank("targets", targets, 1, 2);
  requireIndexType(targets);
  duration = Lengths("input_lengths", inputLengths, batch).column;
  builder().check(duration <= x.size(0), FailureKind::Assertion,
                  "an input length of {} exceeds the length of log_probs",
                  duration);

  // Targets are either padded rows, or joined end to end.
  Lengths lengths("target_lengths", targetLengths, batch);
  Tensor starts;
  if (targets.rank() == 2) {
    requireShape("targets", targets, {batch, targets.size(1)});
    builder().check(lengths.column <= targets.size(1), FailureKind::Assertion,
                    "a target length of {} exceeds the length of targets",
                    lengths.column);
    starts = positions({batch, 1}, 0) * targets.size(1);
  } else {
    builder().check(sum(lengths.column, 0) == targets.size(0),
                    FailureKind::Assertion,
                    "target_lengths must add up to the length of targets");
    starts = Tensor(builder().scan(Combiner::Sum, lengths.column, 0)) -
             lengths.column;
  }
  lastState = 2 * lengths.column;
  states = positions({batch, count ? *count : 2 * lengths.longest() + 1}, 1);
  Tensor listed =
      cat({flattened(targets), full(Expr(1), blank, DType::I64)}, 0);
  Tensor places = where(((states & 1) == 1) & (states < lastState),
                        starts + (states >> 1), targets.numel());
  labels =
      checkedIndex(builder().gather(listed, states.shape(), places.value()),
                   x.size(2), /*wrapNegative=*/false);
  Tensor chosen =
      gatherAlong(x, 2, labels.expand(withLast(x.shape(), states.shape())));
  emissions = where(states <= lastState, chosen, -infinity);
}

/// Moves each row by so many states.
static Tensor shifted(const Tensor &x, int64_t by, const Tensor &fill) {
  Tensor from = positions(x.shape(), 1) - by,
         inside = minimum(maximum(from, 0), x.size(1) - 1);
  return where(from == inside, gatherAlong(x, 1, inside), fill);
}

Tensors Lattice::sweep(int64_t direction, bool keepsSteps) const {
  Expr steps = emissions.size(0);
  Tensor skips = labels != shifted(labels, 2 * direction, -1);
  // One step from the outermost blank reaches both states that may end a path.
  Tensors inits{where(states == (direction > 0 ? 0 : lastState), 0, -infinity)
                    .to(emissions.dtype())};
  if (keepsSteps)
    inits.push_back(fullLike(emissions, 0));
  return repeat(
      steps, inits, [&](const Tensor &step, ArrayRef<Tensor> carried) {
        Tensor time = direction > 0 ? step : (steps - 1) - step;
        Tensor stay = carried[0], move = shifted(stay, direction, -infinity);
        Tensor skip =
            where(skips, shifted(stay, 2 * direction, -infinity), -infinity);
        Tensor peak = maximum(maximum(stay, move), skip);
        peak = where(peak == -infinity, 0, peak);
        Tensor total =
            log(exp(stay - peak) + exp(move - peak) + exp(skip - peak)) + peak;
        Tensors next{
            where(time < duration, total + rowOf(emissions, time), stay)};
        if (keepsSteps)
          next.push_back(withRow(carried[1], time, next[0]));
        return next;
      });
}

Tensor Lattice::losses(const Tensor &reached) const {
  return -call("aten.logsumexp",
               {where(states >= lastState - 1, reached, -infinity), Ints{1}})
              .as<Tensor>();
}

static Tensor ctcLoss(Tensor x, Tensor targets, Object inputLengths,
                      Object targetLengths, int64_t blank, int64_t reduction,
                      bool zeroesInfinity) {
  // Padded rows bound the states with no need to read the lengths first.
  std::optional<Expr> count;
  if (targets.rank() == 2 && !targetLengths.sequence())
    count = 2 * targets.size(1) + 1;
  Lattice lattice(x.rank() == 2 ? x.unsqueeze(1) : x, targets.to(DType::I64),
                  inputLengths, targetLengths, blank, count);
  Tensor losses = lattice.losses(lattice.sweep(1, /*keepsSteps=*/false)[0]);
  if (zeroesInfinity)
    losses = where(losses == infinity, 0, losses);
  if (reduction == Mean)
    losses = losses / maximum(lattice.lastState.squeeze(1) >> 1, 1);
  return reduceLosses(x.rank() == 2 ? losses.squeeze(0) : losses, reduction);
}

static Tensors ctcForward(Tensor x, Tensor targets, Object inputLengths,
                          Object targetLengths, int64_t blank) {
  Lattice lattice(x, targets, inputLengths, targetLengths, blank);
  Tensors reached = lattice.sweep(1, /*keepsSteps=*/true);
  return {lattice.losses(reached[0]), reached[1].transpose(0, 1)};
}

/// As in eager, this is the gradient before the log-softmax that gave x.
static Tensor ctcBackward(Tensor grad, Tensor x, Tensor targets,
                          Object inputLengths, Object targetLengths,
                          Tensor losses, Tensor forwards, int64_t blank,
                          bool zeroesInfinity) {
  requireRank("log_alpha", forwards, 3, 3);
  Lattice lattice(x, targets, inputLengths, targetLengths, blank,
                  forwards.size(2));
  requireSameDType(x, {grad, losses, forwards});
  requireShape("grad", grad, x.size(1));
  requireShape("neg_log_likelihood", losses, x.size(1));
  requireShape("log_alpha", forwards, {x.size(1), x.size(0), forwards.size(2)});
  Tensor loss = losses.unsqueeze(1),
         backwards = lattice.sweep(-1, /*keepsSteps=*/true)[1];
  // The share of all paths that are in a state. Both sweeps count its emission.
  Tensor visits = where(
      lattice.states <= lattice.lastState,
      exp(forwards.transpose(0, 1) + loss + backwards - lattice.emissions), 0);
  Tensor byClass = builder().scatter(
      fullLike(x, 0), visits,
      indicesAlong(2, lattice.labels.expand(visits.shape())), Combiner::Sum);
  Tensor slopes = where((loss == infinity) | (x == -infinity), notANumber,
                        exp(x) - byClass);
  Tensor counts = positions(x.shape(), 0) < lattice.duration;
  if (zeroesInfinity)
    counts = counts & (loss != infinity);
  return where(counts, slopes * grad.unsqueeze(1), 0);
}

void addCtcLoss(Table &table) {
#define OPERANDS                                                               \
  "Tensor log_probs, Tensor targets, Any input_lengths, Any target_lengths, "
  table.add("aten.ctc_loss.{IntList,Tensor}(" OPERANDS
            "int blank=0, int reduction=Mean, bool zero_infinity=False)",
            ctcLoss);
  table.add("aten._ctc_loss.{default,Tensor}(" OPERANDS
            "int blank=0, bool zero_infinity=False)",
            ctcForward);
  table.add("aten._ctc_loss_backward.{default,Tensor}(Tensor grad, " OPERANDS
            "Tensor neg_log_likelihood, Tensor log_alpha, int blank, bool "
            "zero_infinity=False)",
            ctcBackward);
#undef OPERANDS
}

} // namespace thunderc::importer
