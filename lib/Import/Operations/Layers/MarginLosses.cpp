//===- MarginLosses.cpp - Hinge losses over many classes ------------------===//

#include "Operations/Along.h"
#include "Operations/Layers/Losses.h"

namespace thunderc::importer {

/// The scores as a matrix, with a row for each sample.
static Tensor scoreRows(const Tensor &x, const Tensor &target) {
  require(x.rank() <= 2 && demandElements(x.size(-1)),
          "expected a vector or a matrix with at least one class, but got "
          "shape {0}",
          x.shape());
  require(target.dtype() == DType::I64,
          "expected a target of dtype torch.int64, but got {0}",
          target.dtype());
  return widenFloats(x).reshape({x.rank() == 2 ? x.size(0) : 1, x.size(-1)});
}

/// The gradient of x, from that of the sum of each row's hinges.
static Tensor chain(const Tensor &grad, const Tensor &x, const Tensor &slopes,
                    int64_t reduction) {
  requireSameDType(x, {grad});
  Expr count = reduction == None ? slopes.size(0) : 1;
  require(demandEqual(grad.numel(), count),
          "expected grad_output to have {0} elements, but got shape {1}", count,
          grad.shape());
  Tensor shares = grad.widen().reshape({count, 1}) /
                  (reduction == Mean ? x.numel() : x.size(-1));
  return (slopes * shares).reshape(x.shape()).to(x.dtype());
}

namespace {

/// Each sample has one class, whose score should lead the others by a margin.
struct OneLabel {
  OneLabel(const Tensor &x, const Tensor &target, double p, double margin,
           const MaybeTensor &weight);

  Tensor isTarget, hinges, weights = 1;
};

/// Each sample lists its classes, up to the first -1.
struct ManyLabels {
  ManyLabels(const Tensor &x, const Tensor &target);

  /// For each class, the sum of `values` over its places in the list.
  Tensor byClass(const Tensor &values) const {
    return builder().scatter(fullLike(values, 0), values,
                             indicesAlong(1, classes), Combiner::Sum);
  }

  Tensor classes, isTarget;
  /// By sample, place in the list, and other class.
  Tensor hinges;
};

} // namespace

OneLabel::OneLabel(const Tensor &x, const Tensor &target, double p,
                   double margin, const MaybeTensor &weight) {
  Tensor rows = scoreRows(x, target);
  require(p == 1 || p == 2, "p must be 1 or 2, but is {0}", shortly(p));
  requireShape("target", atLeast1d(target), rows.size(0));
  requireShape("weight", weight, rows.size(1));
  requireSameDType(x, {weight});
  Tensor classes = checkedIndex(target.reshape({rows.size(0), 1}), rows.size(1),
                                /*wrapNegative=*/false);
  isTarget = positions(rows.shape(), 1) == classes;
  Tensor lead = margin - gatherAlong(rows, 1, classes) + rows;
  hinges = where((lead > 0) & ~isTarget, lead, 0);
  if (weight)
    weights =
        builder().gather(weight->widen(), classes.shape(), classes.value());
}

ManyLabels::ManyLabels(const Tensor &x, const Tensor &target) {
  Tensor rows = scoreRows(x, target);
  requireShape("target", atLeast1d(target), atLeast1d(x).shape());
  Tensor given = target.reshape(rows.shape());
  classes = checkedIndex(where(given == -1, 0, given), rows.size(1),
                         /*wrapNegative=*/false);
  Tensor listed =
      builder().scan(Combiner::Prod, (given >= 0).to(DType::I64), 1);
  isTarget = byClass(listed) > 0;
  Tensor lead =
      (1 - gatherAlong(rows, 1, classes)).unsqueeze(2) + rows.unsqueeze(1);
  hinges = where(
      (lead > 0) & (listed > 0).unsqueeze(2) & ~isTarget.unsqueeze(1), lead, 0);
}

static Tensor oneLabelLoss(Tensor x, Tensor target, double p, double margin,
                           MaybeTensor weight, int64_t reduction) {
  OneLabel loss(x, target, p, margin, weight);
  Tensor losses = meanOver(pow(loss.hinges, p) * loss.weights, 1);
  return reduceLosses(losses.reshape(target.shape()), reduction).to(x.dtype());
}

static Tensor oneLabelBackward(Tensor grad, Tensor x, Tensor target, double p,
                               double margin, MaybeTensor weight,
                               int64_t reduction) {
  OneLabel loss(x, target, p, margin, weight);
  Tensor slopes = (p == 1 ? sign(loss.hinges) : 2 * loss.hinges) * loss.weights;
  return chain(grad, x, where(loss.isTarget, -sum(slopes, 1, true), slopes),
               reduction);
}

static Tensors manyLabelsLoss(Tensor x, Tensor target, int64_t reduction) {
  ManyLabels loss(x, target);
  Tensor losses = (sum(loss.hinges, {1, 2}) / x.size(-1))
                      .reshape(atLeast1d(x).shape().drop_back());
  return {reduceLosses(losses, reduction).to(x.dtype()),
          loss.isTarget.reshape(target.shape()).to(x.dtype())};
}

static Tensor manyLabelsBackward(Tensor grad, Tensor x, Tensor target,
                                 int64_t reduction) {
  ManyLabels loss(x, target);
  Tensor slopes = sign(loss.hinges);
  return chain(grad, x, sum(slopes, 1) - loss.byClass(sum(slopes, 2)),
               reduction);
}

void addMarginLosses(Table &table) {
#define OPERANDS                                                               \
  "Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? "          \
  "weight=None, int reduction=Mean)"
  table.add("aten.multi_margin_loss(" OPERANDS, oneLabelLoss);
  table.add("aten.multi_margin_loss_backward(Tensor grad_output, " OPERANDS,
            oneLabelBackward);
#undef OPERANDS
  table.add("aten.multilabel_margin_loss(Tensor self, Tensor target, int "
            "reduction=Mean)",
            [](Tensor x, Tensor target, int64_t reduction) {
              return manyLabelsLoss(x, target, reduction)[0];
            });
  table.add("aten.multilabel_margin_loss_forward(Tensor self, Tensor target, "
            "int reduction)",
            manyLabelsLoss);
  table.add("aten.multilabel_margin_loss_backward(Tensor grad_output, Tensor "
            "self, Tensor target, int reduction, Tensor is_target)",
            manyLabelsBackward);
}

} // namespace thunderc::importer
