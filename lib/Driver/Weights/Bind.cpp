//===- Bind.cpp - Parameters become constants -----------------------------===//

#include "Weights/Bind.h"
#include "Weights/Review.h"
#include "Weights/State.h"

#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringSet.h"

#include <map>

using namespace thunderc;

llvm::Expected<std::vector<WeightFile>>
thunderc::weightFilesOf(const llvm::SourceMgr &sources,
                        ArrayRef<WeightFile> given,
                        const ImportOptions &options) {
  std::vector<WeightFile> files = given;
  const llvm::MemoryBuffer &input =
      *sources.getMemoryBuffer(sources.getMainFileID());
  if (!isArchive(input.getBuffer()))
    return files;
  WeightFile own{input.getBufferIdentifier().str(), WeightFile::Kind::Input};
  if (llvm::Error error =
          readArchiveTensors(input.getBuffer(), options).moveInto(own.tensors))
    return llvm::createStringError(own.path + ": " +
                                   toString(std::move(error)));
  for (StoredTensor &tensor : own.tensors)
    tensor.file = own.path;
  files.push_back(std::move(own));
  return files;
}

/// The items of a dict are no weights, since their names are keys. Nor are the
/// user's own arguments in a trace with a prologue. A parameter that is never
/// read may be one, although the trace need not give its type.
static bool mayBeWeight(const Tree &tree, const Tree &parent,
                        const Signature &signature) {
  if (parent.kind == Tree::Kind::Dict ||
      (signature.arguments.traits & Tree::Guarded &&
       !(tree.traits & Tree::Captured)))
    return false;
  return tree.kind == Tree::Kind::Tensor || tree.kind == Tree::Kind::Ignored;
}

static void addCandidates(const Tree &parent, const Signature &signature,
                          SmallVector<const Tree *> &found) {
  for (const Tree &tree : parent.items) {
    if (mayBeWeight(tree, parent, signature))
      found.push_back(&tree);
    addCandidates(tree, signature, found);
  }
}

static SmallVector<const Tree *> candidatesOf(const Signature &signature) {
  SmallVector<const Tree *> found;
  addCandidates(signature.arguments, signature, found);
  return found;
}

static WeightName nameOf(const Tree *tree) {
  return {tree->name, tree->stateKey};
}

SmallVector<WeightName> thunderc::weightNamesOf(const Signature &signature) {
  return llvm::map_to_vector(candidatesOf(signature), nameOf);
}

namespace {
/// Names the weights. Those of one name are stored once.
class WeightTable {
public:
  /// Which equal tensors get one name. Another checkpoint may differ where
  /// these are equal, so weights that can be replaced share only by key.
  enum Sharing : uint8_t { None, ByKey, ByValue };

  WeightTable(WeightMatches &found, Sharing sharing)
      : found(found), sharing(sharing) {}

  prims::WeightOp load(mlir::OpBuilder &b, mlir::Location location,
                       prims::TensorType type, const WeightName &name,
                       const StoredTensor &tensor) {
    StringRef key = sharing == ByValue                      ? ""
                    : sharing == ByKey && !name.key.empty() ? name.key
                                                            : name.parameter;
    std::string &label = labels[{type.withoutStrides().getAsOpaquePointer(),
                                 key, tensor.dtype, tensor.bytes}];
    // Two entries may have one name for different tensors.
    for (std::string parameter = name.parameter.str(); label.empty();
         parameter += "'")
      if (found.try_emplace(parameter, tensor).second)
        label = WeightName{parameter, name.key}.label();
    return prims::WeightOp::create(b, location, type, label, type, nullptr);
  }

private:
  WeightMatches &found;
  Sharing sharing;
  std::map<std::tuple<const void *, StringRef, std::optional<DType>, StringRef>,
           std::string>
      labels;
};
} // namespace

static bool isOwnTensor(const Tree *tree) {
  return tree->kind == Tree::Kind::Tensor && !tree->stateKey.empty();
}

/// Whether a write reaches a tensor depends on strides, so a copy of the module
/// is lowered that far.
static mlir::LogicalResult findState(mlir::ModuleOp module,
                                     std::deque<EntryWeights> &entries) {
  if (llvm::none_of(entries,
                    [](const EntryWeights &entry) {
                      return llvm::any_of(entry.parameters, isOwnTensor);
                    }) ||
      !module.walk([](prims::CopyOp) { return mlir::WalkResult::interrupt(); })
           .wasInterrupted())
    return mlir::success();
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(prims::createPropagateStrides());
  passes.addPass(prims::createFunctionalize());
  if (failed(passes.run(*copy)))
    return mlir::failure();
  llvm::StringSet<> written;
  for (auto [entry, lowered] : llvm::zip_equal(entries, entriesOf(*copy))) {
    std::vector<Slot> slots = Signature::of(lowered).slots;
    for (const Tree *tree : entry.parameters)
      if (isOwnTensor(tree) && slots[tree->slot].written)
        written.insert(tree->stateKey);
  }
  for (EntryWeights &entry : entries)
    for (const Tree *tree : entry.parameters)
      if (isOwnTensor(tree) && written.contains(tree->stateKey))
        entry.state.insert(tree->slot);
  return mlir::success();
}

/// Takes the weights, and with `ownsState` the state, out of the arguments.
static void bind(const EntryWeights &entry, bool ownsState, WeightTable &table,
                 std::vector<BoundWeight> &weights) {
  mlir::func::FuncOp function = entry.function;
  Signature signature = entry.signature;
  auto isState = [&](const Tree &tree) {
    return tree.kind == Tree::Kind::Tensor && entry.state.contains(tree.slot);
  };
  llvm::BitVector bound(function.getNumArguments());
  for (auto [index, tree] : llvm::enumerate(entry.parameters)) {
    // An entry that touches no state needs no instance.
    if (isState(*tree) && ownsState &&
        function.getArgument(tree->slot).use_empty())
      bound.set(tree->slot);
    else if (isState(*tree) && ownsState)
      signature.state.push_back(*tree);
    if (tree->kind != Tree::Kind::Tensor || isState(*tree) ||
        !entry.matches.contains(tree->name))
      continue;
    Value argument = function.getArgument(tree->slot);
    auto b = mlir::OpBuilder::atBlockBegin(&function.front());
    const StoredTensor &tensor = entry.matches.at(tree->name);
    prims::WeightOp weight = table.load(
        b, argument.getLoc(), entry.typeOf(*tree), nameOf(tree), tensor);
    if (!argument.use_empty())
      weights.push_back(
          {entry.firstPlace + index, weight.getName().str(), tensor.bytes});
    argument.replaceAllUsesWith(weight);
    bound.set(tree->slot);
  }

  std::vector<unsigned> renumbered;
  for (unsigned slot = 0, next = 0;
       slot < bound.size() + function.getNumResults(); ++slot)
    renumbered.push_back(slot < bound.size() && bound[slot] ? 0 : next++);
  auto renumber = [&](Tree &tree) {
    if (tree.hasSlot())
      tree.slot = renumbered[tree.slot];
  };
  forEachNode(signature.arguments, [&](Tree &tree) {
    llvm::erase_if(tree.items, [&](const Tree &item) {
      return mayBeWeight(item, tree, signature) &&
             (isState(item) ? ownsState : entry.matches.contains(item.name));
    });
    renumber(tree);
  });
  forEachNode(signature.results, renumber);
  llvm::for_each(signature.state, renumber);
  signature.write(function);
  function.front().eraseArguments(bound);
  prims::updateType(function);
}

/// Adds the entry that gives the state its saved values. `merged` has one of
/// `state` for each key.
static void bindState(mlir::ModuleOp module, ArrayRef<StateTensor> state,
                      ArrayRef<StateTensor> merged, WeightTable &table,
                      std::vector<BoundWeight> &weights) {
  llvm::StringMap<StringRef> labelOfKey;
  addInitializer(module, merged,
                 [&](mlir::OpBuilder &b, const StateTensor &tensor) -> Value {
                   prims::WeightOp weight =
                       table.load(b, module.getLoc(), tensor.type, tensor.name,
                                  *tensor.saved);
                   labelOfKey[tensor.name.key] = weight.getName();
                   return weight;
                 });
  for (const StateTensor &tensor : state)
    if (tensor.saved)
      weights.push_back({tensor.place, labelOfKey.lookup(tensor.name.key).str(),
                         tensor.saved->bytes});
}

static std::vector<StateTensor> listState(std::deque<EntryWeights> &entries) {
  std::vector<StateTensor> state;
  for (EntryWeights &entry : entries)
    for (auto [index, tree] : llvm::enumerate(entry.parameters))
      if (isOwnTensor(tree) && entry.state.contains(tree->slot)) {
        auto match = entry.matches.find(tree->name);
        state.push_back(
            {entry.signature.name, entry.firstPlace + index, nameOf(tree),
             entry.typeOf(*tree),
             match == entry.matches.end() ? nullptr : &match->second});
      }
  return state;
}

mlir::LogicalResult
thunderc::bindWeights(mlir::ModuleOp module,
                      ArrayRef<std::vector<WeightFile>> files, bool ownsState,
                      const Options &options, WeightMatches &found,
                      std::vector<BoundWeight> &bound) {
  if (files.front().empty() && !ownsState)
    return mlir::success();
  bool fits = true;
  auto report = [&](const Diagnostic &diagnostic) {
    fits &= diagnostic.severity != Diagnostic::Error;
    options.diagnose(diagnostic);
  };
  auto succeeds = [&](llvm::Error error) {
    if (error)
      report({.message = toString(std::move(error))});
    return fits;
  };
  std::deque<EntryWeights> entries;
  size_t places = 0;
  for (auto [function, own] : llvm::zip_equal(entriesOf(module), files)) {
    EntryWeights &entry =
        entries.emplace_back(cast<mlir::func::FuncOp>(function),
                             Signature::of(function), own, places);
    entry.parameters = candidatesOf(entry.signature);
    places += entry.parameters.size();
    if (!succeeds(matchWeights(own, weightNamesOf(entry.signature))
                      .moveInto(entry.matches)))
      return mlir::failure();
  }
  if (failed(findState(module, entries)))
    return mlir::failure();
  std::vector<StateTensor> state = listState(entries), merged = state;
  reviewWeights(entries, options.weights, ownsState, report);
  if (!fits || (ownsState && !succeeds(mergeState(merged))))
    return mlir::failure();

  WeightTable table(found, !options.mayReplaceWeights ? WeightTable::ByValue
                           : entries.size() == 1      ? WeightTable::None
                                                      : WeightTable::ByKey);
  for (const EntryWeights &entry : entries)
    bind(entry, ownsState, table, bound);
  if (ownsState && !state.empty())
    bindState(module, state, merged, table, bound);
  return mlir::success();
}

bool thunderc::hasWeights(mlir::ModuleOp module) {
  return module
      .walk([](prims::WeightOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}
