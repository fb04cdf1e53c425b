//===- Sharing.cpp - Whether a view can be told from a copy ---------------===//

#include "Transforms/Sharing.h"

#include "Transforms/StrideRules.h"

#include "thunderc/Prims/Control.h"
#include "thunderc/Prims/Ops.h"

using namespace thunderc;
using namespace thunderc::prims;

uint64_t prims::joinedDims(ArrayRef<Expr> from, ArrayRef<Expr> to) {
  Exprs boundaries{1};
  for (const Expr &size : to)
    boundaries.push_back(boundaries.back() * size);
  uint64_t joined = 0;
  Expr before = 1;
  for (auto [dim, size] : llvm::enumerate(from.drop_back(!from.empty())))
    if (!llvm::is_contained(boundaries, before *= size))
      joined |= uint64_t{1} << dim;
  return joined;
}

bool prims::mayCopy(Operation *op) {
  if (auto layout = dyn_cast<LayoutOp>(op))
    return layout.getOrSame() && layout.getType().getNumElements() != 1 &&
           !layout.getType().isEmpty();
  auto reshape = dyn_cast<ReshapeOp>(op);
  return reshape && reshape.getKind() == ReshapeKind::Either &&
         !reshape.getType().isEmpty() &&
         joinedDims(sizesOf(reshape.getInput()), sizesOf(reshape)) != 0;
}

bool prims::goesBySuggestion(Operation *op) {
  auto layout = dyn_cast<LayoutOp>(op);
  return layout && mayCopy(op) && !layout.getModels().empty() &&
         (layout.getRule() == LayoutRule::ChannelsLast ||
          layout.getRule() == LayoutRule::Contiguous);
}

bool prims::hasWrites(Operation *function) {
  return function->walk([](CopyOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

Sharing::Sharing(mlir::Block &body) : numArguments(body.getNumArguments()) {
  visit(body);
  // A parent comes before its children.
  for (Node &node : llvm::reverse(nodes))
    if (Node &parent = nodes[node.parent]; &parent != &node) {
      node.number = std::exchange(parent.size, parent.size + node.size);
      parent.firstWrite = std::min(parent.firstWrite, node.firstWrite);
      parent.lastUse = std::max(parent.lastUse, node.lastUse);
    }
  for (Node &node : nodes)
    node.number += nodes[node.parent].number;
}

void Sharing::add(Value tensor, Value parent) {
  auto own = static_cast<unsigned>(nodes.size());
  unsigned above = parent ? nodeOf.at(parent) : own;
  nodeOf[tensor] = own;
  nodes.push_back({.parent = above,
                   .root = parent ? nodes[above].root : own,
                   .time = now,
                   .isOutside = isa<mlir::BlockArgument>(tensor)});
}

void Sharing::note(Value tensor, bool writes) {
  Use use{now, nodeOf.at(tensor)};
  Node &node = nodes[use.node];
  node.lastUse = now;
  histories[node.root].uses.push_back(use);
  if (writes) {
    node.firstWrite = std::min(node.firstWrite, now);
    histories[node.root].writes.push_back(use);
    if (node.root < numArguments)
      argumentWrites.push_back(use);
  }
  if (!loops.empty() && nodes[node.root].time < loops.back().start)
    loops.back().repeated.emplace_back(tensor, writes);
}

void Sharing::visit(mlir::Block &block) {
  for (Value argument : block.getArguments())
    add(argument, nullptr);
  for (Operation &op : block) {
    ++now;
    bool isView = stridesAsView(&op).has_value(), isEither = mayCopy(&op);
    if (auto copy = dyn_cast<CopyOp>(op)) {
      note(copy.getSource(), /*writes=*/false);
      note(copy.getTarget(), /*writes=*/true);
    } else if (isEither || !isView) {
      // A layout's other operands are only its models.
      for (Value operand :
           op.getOperands().take_front(isa<LayoutOp>(op) ? 1 : never))
        note(operand, /*writes=*/false);
    }
    if (isa<WhileOp>(op))
      loops.push_back({.start = now});
    for (mlir::Region &region : op.getRegions())
      visit(region.front());
    if (isa<WhileOp>(op))
      for (auto [tensor, writes] : loops.pop_back_val().repeated)
        note(tensor, writes);
    for (Value result : op.getResults())
      add(result, isView || isEither ? op.getOperand(0) : nullptr);
  }
}

Sharing::Witness Sharing::witnessOf(Value tensor) const {
  const Node &top = nodes[nodeOf.at(tensor)];
  const History &history = histories.at(top.root);
  auto after = [](ArrayRef<Use> uses, unsigned time) {
    return ArrayRef(
        llvm::partition_point(uses, [&](Use use) { return use.time <= time; }),
        uses.end());
  };
  for (Use write : after(history.writes, top.time)) {
    if (write.time >= top.lastUse)
      break;
    if (!contains(top, write))
      return Witness::Program;
  }
  for (Use use : after(history.uses, top.firstWrite))
    if (!contains(top, use))
      return Witness::Program;
  return top.firstWrite != never && nodes[top.root].isOutside ? Witness::Caller
                                                              : Witness::Nobody;
}

bool Sharing::takesAllWrites(Value tensor) const {
  const Node &top = nodes[nodeOf.at(tensor)];
  return llvm::all_of(argumentWrites, [&](Use write) {
    return nodes[write.node].root == top.root && contains(top, write);
  });
}
