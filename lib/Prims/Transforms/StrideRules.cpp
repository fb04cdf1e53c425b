//===- StrideRules.cpp - The stride rule of each prim ---------------------===//

#include "Transforms/StrideRules.h"
#include "Transforms/Sharing.h"

#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Weights.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace thunderc;
using namespace thunderc::prims;

using MaybeStrides = std::optional<Exprs>;

static Exprs broadcastStrides(BroadcastInDimOp op) {
  Layout input = layoutOf(op.getInput());
  ArrayRef<Expr> sizes = op.getType().getSizes();
  Exprs strides(sizes.size());
  size_t next = 0;
  for (auto [dim, size] : llvm::enumerate(sizes)) {
    bool atEnd = next == input.sizes.size();
    if (!atEnd && op.getDims()[next] == static_cast<int64_t>(dim)) {
      strides[dim] = input.sizes[next] == size ? input.strides[next] : 0;
      ++next;
    } else if (size == 1) {
      strides[dim] = atEnd ? 1 : input.sizes[next] * input.strides[next];
    }
  }
  return strides;
}

/// How far a step along each dimension moves in the operand. Dimensions of size
/// 0 or 1 have strides too, so the probe is a position that knows no bounds.
static MaybeStrides linearStrides(IndexingOp op) {
  Exprs unbounded(sizesOf(op->getResult(0)).size(), int64_t{1} << 32);
  Exprs source = op.getSourceIndex(axesOf(unbounded));
  Expr offset = layoutOf(op->getOperand(0)).offsetOf(source);
  Exprs strides;
  for (unsigned dim = 0; dim < unbounded.size(); ++dim) {
    std::optional<Expr> stride = offset.strideOf(dim);
    // The input's strides are never negative, even where that cannot be proved.
    auto advances = [&](const Expr &position) {
      return provablyLessEqual(0, position.strideOf(dim).value_or(-1));
    };
    if (!stride || (isa<ReindexOp>(*op) && !llvm::all_of(source, advances) &&
                    !provablyLessEqual(0, *stride)))
      return std::nullopt;
    strides.push_back(*stride);
  }
  return strides;
}

static MaybeStrides unchangedLayout(LayoutOp op) {
  if (!op.getOrSame())
    return std::nullopt;
  Layout input = layoutOf(op.getInput());
  bool wantsChannelsLast = op.getRule() == LayoutRule::ChannelsLast;
  if (goesBySuggestion(op))
    return input.suggestsChannelsLast() == wantsChannelsLast
               ? MaybeStrides(Exprs(input.strides))
               : std::nullopt;
  Exprs wanted = stridesByRule(op);
  // An empty tensor counts as contiguous, but not as channels-last.
  bool anyWillDo = op.getType().isEmpty() && !wantsChannelsLast;
  for (auto [size, has, wants] : llvm::zip(input.sizes, input.strides, wanted))
    if (size != 1 && has != wants && !anyWillDo)
      return std::nullopt;
  return Exprs(input.strides);
}

static MaybeStrides complexPart(ElementwiseOp op) {
  if (op.getFunction() != Function::Real && op.getFunction() != Function::Imag)
    return std::nullopt;
  return llvm::map_to_vector<4>(stridesOf(op.getInputs().front()),
                                [](const Expr &stride) { return stride * 2; });
}

MaybeStrides prims::stridesAsView(Operation *op) {
  return llvm::TypeSwitch<Operation *, MaybeStrides>(op)
      .Case<BroadcastInDimOp>(broadcastStrides)
      .Case<TransposeOp, SqueezeOp, SliceOp, ReindexOp>(linearStrides)
      .Case<LayoutOp>(unchangedLayout)
      .Case<ElementwiseOp>(complexPart)
      .Case([](ReshapeOp reshape) {
        return viewStrides(layoutOf(reshape.getInput()),
                           reshape.getType().getSizes());
      })
      .Case([](AsStridedOp view) { return Exprs(view.getStrides()); })
      .Case([](BitcastOp view) { return stridesOf(view.getInput()); })
      .Default(std::nullopt);
}

static Exprs apply(LayoutRule rule, ArrayRef<Expr> sizes, ValueRange models,
                   ArrayRef<Expr> parameters = {}) {
  auto layouts = llvm::map_to_vector(models, layoutOf);
  auto suggests = std::mem_fn(&Layout::suggestsChannelsLast);
  auto channelsLastIf = [&](bool wanted) {
    return wanted && (sizes.size() == 4 || sizes.size() == 5)
               ? channelsLastStrides(sizes)
               : contiguousStrides(sizes);
  };
  switch (rule) {
  case LayoutRule::Contiguous:
  case LayoutRule::ChannelsLast:
    return channelsLastIf(rule == LayoutRule::ChannelsLast);
  case LayoutRule::Preserve:
    return preservedStrides(layouts.front());
  case LayoutRule::Keep:
    return layouts.front().repeatsElements() ? preservedStrides(layouts.front())
                                             : Exprs(layouts.front().strides);
  case LayoutRule::PreserveRows:
    return llvm::all_of(layouts,
                        [](const Layout &layout) {
                          return layout.strides.empty() ||
                                 layout.strides.back() == 1;
                        })
               ? preservedStrides(layouts.front())
               : contiguousStrides(sizes);
  case LayoutRule::Elementwise:
    return elementwiseStrides(sizes, layouts);
  case LayoutRule::AllSuggest:
    return channelsLastIf(llvm::all_of(layouts, suggests));
  case LayoutRule::AnySuggests:
    return channelsLastIf(llvm::any_of(layouts, suggests));
  case LayoutRule::Order:
    return packedStrides(sizes, llvm::map_to_vector(llvm::reverse(parameters),
                                                    std::mem_fn(&Expr::hint)));
  case LayoutRule::Strides:
    return Exprs(parameters);
  }
  llvm_unreachable("covered switch");
}

static LayoutRule ruleOf(Operation *op) {
  return isa<ElementwiseOp>(op) ? LayoutRule::Elementwise
         : isa<CatOp>(op)       ? LayoutRule::AllSuggest
         : isa<PadOp>(op)       ? LayoutRule::AnySuggests
         : isa<CloneOp, ConvertOp, FlipOp, ScatterOp>(op)
             ? LayoutRule::Preserve
             : LayoutRule::Contiguous;
}

Exprs prims::stridesByRule(Operation *op) {
  ArrayRef<Expr> sizes = sizesOf(op->getResult(0));
  if (auto layout = dyn_cast<LayoutOp>(op))
    return apply(layout.getRule(), sizes, layout.getModels(),
                 layout.getParameters().value_or(ArrayRef<Expr>()));
  if (auto empty = dyn_cast<EmptyStridedOp>(op))
    return Exprs(empty.getStrides());
  if (auto weight = dyn_cast<WeightOp>(op))
    return Exprs(cast<TensorType>(weight.getDeclared()).getStrides());
  return apply(ruleOf(op), sizes, op->getOperands());
}

ValueRange prims::strideSources(Operation *op) {
  if (auto layout = dyn_cast<LayoutOp>(op))
    return layout.getModels();
  if (isa<AsStridedOp>(op))
    return {};
  LayoutRule rule = ruleOf(op);
  if (isa<IndexingOp, BitcastOp>(op) || rule == LayoutRule::Preserve)
    return op->getOperands().take_front();
  return rule == LayoutRule::Contiguous ? ValueRange() : op->getOperands();
}
