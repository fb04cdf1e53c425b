//===- Suppression.cpp - Non-maximum suppression --------------------------===//
//
// Boxes are visited by falling score, and one is kept unless it overlaps one
// that was kept before. Each round of the loop takes the first few undecided
// boxes as leaders, settles those among themselves, and then drops every box
// that a kept leader overlaps. So a round is parallel, and memory is linear.
//
//===----------------------------------------------------------------------===//

#include "Operations/Along.h"
#include "Operations/Requirements.h"
#include "Values/Loops.h"
#include "Values/Sizes/Scope.h"

#include <cmath>

namespace thunderc::importer {

constexpr int64_t leadersPerRound = 32;

/// How many are true along `dim`.
static Tensor countOf(const Tensor &flags, int64_t dim) {
  return sum(flags.to(DType::I32), dim);
}

static Tensor runningCount(const Tensor &flags) {
  return builder().scan(Combiner::Sum, flags.to(DType::I64), 0);
}

/// Element (i, j) says whether box i of `rows` suppresses box j of `columns`.
/// Each holds x1, y1, x2 and y2 as its rows. A box with NaN overlaps nothing.
static Tensor overlaps(const Tensor &rows, const Tensor &columns,
                       double threshold) {
  Tensor a = rows.unsqueeze(2), b = columns.unsqueeze(1);
  auto area = [](const Tensor &box) {
    return (box.select(0, 2) - box.select(0, 0)) *
           (box.select(0, 3) - box.select(0, 1));
  };
  auto shared = [&](int64_t axis) {
    return maximum(minimum(a.select(0, axis + 2), b.select(0, axis + 2)) -
                       maximum(a.select(0, axis), b.select(0, axis)),
                   0);
  };
  // Eager compares in f64, which is to round the threshold down.
  if (auto narrow = static_cast<float>(threshold);
      rows.dtype() == DType::F32 && narrow > threshold)
    threshold = std::nextafter(narrow, -HUGE_VALF);
  Tensor both = shared(0) * shared(1);
  return both / (area(a) + area(b) - both) > threshold;
}

/// The `candidates` that no earlier kept one `beats`. After k steps the first k
/// are right, and most often all are after two or three.
static Tensor settle(const Tensor &candidates, const Tensor &beats) {
  Tensor earlier = positions(beats.shape(), 0) < positions(beats.shape(), 1);
  Tensor threats = beats & earlier;
  return repeatWhile(
      [](ArrayRef<Tensor> state) {
        return countOf(state[0] ^ state[1], 0) > 0;
      },
      {candidates, fullLike(candidates, false)},
      [&](ArrayRef<Tensor> state) {
        Tensor isSafe = countOf(threats & state[0].unsqueeze(1), 0) == 0;
        return Tensors{candidates & isSafe, state[0]};
      })[0];
}

static Expr sizeOfKept(const Tensor &count, const Expr &most) {
  Expr size = sizeFromData(count, {0, most.range().max});
  // torchvision tells export that at least two boxes are kept.
  SizeScope::current().attempt.unfounded.push_back(size - 2);
  return size;
}

static Tensor suppress(Tensor boxes, Tensor scores, double threshold) {
  requireRank("the scores", scores, 1, 1);
  requireShape("boxes", boxes, {scores.size(0), 4});
  requireSameDType(boxes, {scores});
  requireKind(boxes.dtype(), Floats);
  Expr n = scores.size(0);
  if (n == 0)
    return full(sizeOfKept(full({}, 0, DType::I64), 1), 0, DType::I64);
  Tensor order = builder().argsort(scores, 0, /*descending=*/true, n);
  Tensor sorted =
      contiguousCopy(selectAlong(boxes.widen().transpose(0, 1), 1, order));

  auto round = [&](ArrayRef<Tensor> state) {
    const Tensor &undecided = state[0], &chosen = state[1], &count = state[2];
    Tensor rank = runningCount(undecided);
    // A leader's position is the number of boxes before it: n if there is none.
    Tensor leaders =
        countOf(rank <= positions({leadersPerRound, 1}, 0), 1).to(DType::I64);
    Tensor leading = selectAlong(sorted, 1, leaders);
    Tensor kept = settle(leaders < n, overlaps(leading, leading, threshold));
    Tensor hits =
        countOf(overlaps(leading, sorted, threshold) & kept.unsqueeze(1), 0);
    Tensor places = where(kept, count + runningCount(kept) - 1, n);
    return Tensors{undecided & (rank > leadersPerRound) & (hits == 0),
                   builder().scatter(chosen, selectAlong(order, 0, leaders),
                                     places.value()),
                   count + countOf(kept, 0).to(DType::I64)};
  };
  // The list of chosen boxes has a spare place, for the leaders that lose.
  Tensors last = repeatWhile(
      [](ArrayRef<Tensor> state) { return countOf(state[0], 0) > 0; },
      {full(n, true, DType::Bool), full(n + 1, 0, DType::I64),
       full({}, 0, DType::I64)},
      round);
  return selectAlong(last[1], 0, positions(sizeOfKept(last[2], n), 0));
}

void addSuppression(Table &table) {
  table.add("torchvision.nms(Tensor dets, Tensor scores, float iou_threshold)",
            suppress);
}

} // namespace thunderc::importer
