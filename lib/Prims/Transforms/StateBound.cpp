//===- StateBound.cpp - A bound on the magnitudes in caches ---------------===//

#include "Transforms/StateBound.h"

#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"

using namespace thunderc;
using namespace thunderc::prims;
using mlir::func::FuncOp;

Value prims::largestMagnitude(Builder &b, Value tensor) {
  Value magnitudes =
      b.convert(b.elementwise(Function::Abs, tensor), DType::F32);
  // A symbolic size may be 0, and the maximum is then -inf.
  return b.reduce(Combiner::Max, magnitudes,
                  llvm::to_vector(llvm::seq(typeOf(tensor).getRank())));
}

/// The tensor that this one is a view of, or a partly overwritten copy of.
static Value parentOf(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto scatter = dyn_cast_if_present<ScatterOp>(op);
  return isa_and_present<IndexingOp>(op) || (scatter && !scatter.getCombiner())
             ? op->getOperand(0)
             : nullptr;
}

StringRef StateBound::keyOf(Value tensor) {
  SmallVector<Value> line{tensor};
  while (!keys.contains(line.back()) && parentOf(line.back()))
    line.push_back(parentOf(line.back()));
  auto argument = dyn_cast<mlir::BlockArgument>(line.back());
  if (argument && !keys.contains(argument))
    if (auto function = dyn_cast<FuncOp>(argument.getOwner()->getParentOp()))
      for (const Tree &tree : Signature::of(function).state)
        keys[function.getArgument(tree.slot)] =
            mlir::StringAttr::get(tensor.getContext(), tree.stateKey);
  StringRef key = keys.lookup(line.back());
  for (Value each : line)
    keys[each] = key;
  return key;
}

Value StateBound::of(Value tensor) {
  if (Value known = bounds.lookup(tensor))
    return known;
  Builder b(tensor.getLoc(), tensor.getContext());
  b.setInsertionPointAfterValue(tensor);
  Value bound;
  if (!watched.contains(keyOf(tensor)))
    bound = largestMagnitude(b, tensor);
  else if (auto scatter = tensor.getDefiningOp<ScatterOp>())
    bound = b.elementwise(Function::Maximum,
                          {of(scatter.getBase()), of(scatter.getUpdates())});
  else
    bound = of(parentOf(tensor));
  return bounds[tensor] = bound;
}

static Value addArgument(FuncOp function) {
  Value bound = function.front().addArgument(
      TensorType::get(function.getContext(), DType::F32, {}),
      function.getLoc());
  updateType(function);
  return bound;
}

/// Adds the bound's slot, after the other arguments. It has no state key.
static void addSlot(Signature &signature) {
  unsigned slot = signature.numArgumentSlots++;
  forEachNode(signature.results,
              [&](Tree &tree) { tree.slot += tree.slot >= slot; });
  for (Slot &each : signature.slots)
    if (each.viewOf >= slot)
      ++*each.viewOf;
  signature.slots.insert(signature.slots.begin() + slot, {.written = true});
  signature.state.push_back({.kind = Tree::Kind::Tensor, .slot = slot});
}

void StateBound::keep(Operation *entry) {
  auto function = cast<FuncOp>(entry);
  auto caches = llvm::filter_to_vector(function.getArguments(), [&](Value arg) {
    return watched.contains(keyOf(arg));
  });
  if (caches.empty())
    return;
  Signature signature = Signature::of(entry);
  addSlot(signature);
  signature.write(entry);
  Value before = addArgument(function), after = before;
  for (Value cache : caches)
    bounds[cache] = before;
  Builder b(function.front().getTerminator());
  for (CommitOp commit : function.getOps<CommitOp>())
    if (llvm::is_contained(caches, commit.getTarget()))
      after = b.elementwise(Function::Maximum, {after, of(commit.getSource())});
  if (after != before)
    CommitOp::create(b, after, before);

  // Any write of the aliased variant may reach a cache.
  if (auto aliased = cast_if_present<FuncOp>(aliasedVariantOf(entry))) {
    b.setInsertionPointToStart(&aliased.front());
    CommitOp::create(b, b.full({}, DType::F32, HUGE_VAL), addArgument(aliased));
  }
}

void StateBound::initialize(Operation *initializer) {
  auto function = cast<FuncOp>(initializer);
  Signature signature = Signature::of(function);
  Operation *terminator = function.front().getTerminator();
  Builder b(terminator);
  Value bound = b.full({}, DType::F32, 0.0);
  for (const Tree &tree : signature.results.items)
    if (Value saved = terminator->getOperand(tree.slot);
        watched.contains(tree.name) && !saved.getDefiningOp<FullOp>())
      bound =
          b.elementwise(Function::Maximum, {bound, largestMagnitude(b, saved)});
  signature.results.items.push_back(
      {.kind = Tree::Kind::Tensor, .slot = terminator->getNumOperands()});
  signature.slots.emplace_back();
  signature.write(function);
  terminator->insertOperands(terminator->getNumOperands(), bound);
  updateType(function);
}

/// `state` is the initializer's signature.
static void addMeasurer(mlir::ModuleOp module, const Signature &state,
                        const llvm::SetVector<StringRef> &watched) {
  Builder b(module.getLoc(), module.getContext());
  b.setInsertionPointToEnd(module.getBody());
  auto function = FuncOp::create(b, "measure", b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Signature signature{.name = "",
                      .arguments = {.kind = Tree::Kind::Tuple},
                      .results = {.kind = Tree::Kind::Tuple}};
  Value bound = b.full({}, DType::F32, 0.0);
  for (const Tree &tree : state.results.items) {
    if (!watched.contains(tree.name))
      continue;
    const Slot &slot = signature.slots.emplace_back(state.slots[tree.slot]);
    signature.state.push_back({.kind = Tree::Kind::Tensor,
                               .slot = signature.numArgumentSlots++,
                               .stateKey = tree.name});
    Value cache = function.front().addArgument(
        TensorType::get(b.getContext(), slot.dtype, slot.sizes), b.getLoc());
    bound =
        b.elementwise(Function::Maximum, {bound, largestMagnitude(b, cache)});
  }
  addSlot(signature);
  signature.write(function);
  Operation *terminator = mlir::func::ReturnOp::create(b);
  b.setInsertionPoint(terminator);
  CommitOp::create(b, bound, addArgument(function));
}

void StateBound::install(mlir::ModuleOp module) {
  for (Operation *entry : entriesOf(module)) {
    Signature signature = Signature::of(entry);
    if (!signature.isInitializer()) {
      keep(entry);
      continue;
    }
    initialize(entry);
    addMeasurer(module, signature, watched);
  }
}
