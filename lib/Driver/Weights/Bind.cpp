//===- Bind.cpp - Parameters become constants -----------------------------===//

#include "Weights/Bind.h"
#include "Weights/State.h"

#include "thunderc/Prims/Entry.h"
#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <deque>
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

/// A trace need not give the type of a parameter that it never reads.
/// With a prologue, the user's own arguments stay as they are. So do the items
/// of a dict, whose names are keys.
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

static prims::TensorType declaredType(Value argument) {
  return prims::typeOf(argument).withStrides(prims::stridesOf(argument));
}

static llvm::Error checkParameter(prims::TensorType type, StringRef parameter,
                                  const StoredTensor &match) {
  if (!llvm::all_of(
          llvm::concat<const Expr>(type.getSizes(), type.getStrides()),
          std::mem_fn(&Expr::isConstant)))
    return llvm::createStringError(
        "'" + parameter + "' has a symbolic size, so it cannot be a weight");
  return checkWeight(
      match, parameter, type.getDtype(),
      llvm::map_to_vector(type.getSizes(), std::mem_fn(&Expr::hint)));
}

namespace {
struct EntryWeights {
  mlir::func::FuncOp function;
  Signature signature;
  ArrayRef<WeightFile> files;
  /// These point into the signature.
  SmallVector<const Tree *> parameters = {};
  WeightMatches matches = {};
  /// The slots of the model's own tensors that some entry writes to.
  llvm::DenseSet<unsigned> state = {};
};

/// Names the weights. Those of one name are stored once.
class WeightTable {
public:
  /// Which equal tensors get one name. Another checkpoint may differ where
  /// these are equal, so weights that can be replaced share only by key.
  enum Sharing : uint8_t { None, ByKey, ByValue };

  WeightTable(WeightMatches &found, Sharing sharing)
      : found(found), sharing(sharing) {}

  Value load(mlir::OpBuilder &b, mlir::Location location,
             prims::TensorType type, const WeightName &name,
             const StoredTensor &tensor, bool isUsed = true) {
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
    if (isUsed)
      bound.push_back({name.label(), tensor.bytes, name.label() != label});
    return prims::WeightOp::create(b, location, type, label, type, nullptr);
  }

  std::vector<BoundWeight> bound;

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

/// A checkpoint may hold more than a trace needs, but not only that.
static void reportLeftovers(const WeightFile &file,
                            ArrayRef<const Tree *> parameters,
                            const WeightMatches &matches,
                            const Diagnose &diagnose) {
  if (file.kind == WeightFile::Kind::Input)
    return;
  // By their data, since tied weights need only one of their names to match.
  llvm::DenseSet<const char *> matched;
  llvm::StringSet<> keys;
  for (const auto &match : matches)
    matched.insert(match.second.bytes.data());
  // A checkpoint may have replaced some of an archive's tensors.
  if (file.kind == WeightFile::Kind::Archive)
    for (const Tree *tree : parameters)
      keys.insert(tree->stateKey);
  SmallVector<StringRef> names;
  for (const StoredTensor &tensor : file.tensors)
    if (!matched.contains(tensor.bytes.data()) && !keys.contains(tensor.name))
      names.push_back(tensor.name);
  if (names.empty())
    return;
  std::string message = llvm::formatv("'{0}' in {1} matches no parameter",
                                      names.front(), file.path);
  if (names.size() > 1)
    message +=
        llvm::formatv(", nor do {0} more of its tensors", names.size() - 1);
  diagnose({names.size() == file.tensors.size() ? Diagnostic::Error
                                                : Diagnostic::Warning,
            message});
}

/// Names those of the model's own tensors that the files lack. Where the trace
/// has no keys, only a file that has some makes the names worth a guess.
static void reportUnbound(ArrayRef<const Tree *> parameters,
                          const WeightMatches &matches,
                          const llvm::DenseSet<unsigned> &state,
                          const Diagnose &diagnose) {
  bool guesses =
      llvm::all_of(parameters,
                   [](auto *tree) { return tree->stateKey.empty(); }) &&
      llvm::any_of(matches, [](const auto &match) {
        return !guessKey(match.first()).empty();
      });
  SmallVector<std::string> names;
  for (const Tree *tree : parameters)
    if (tree->kind == Tree::Kind::Tensor && !matches.contains(tree->name) &&
        !state.contains(tree->slot) &&
        !(guesses ? guessKey(tree->name) : tree->stateKey).empty())
      names.push_back("'" + (guesses ? tree->name : tree->stateKey) + "'");
  if (!names.empty())
    diagnose({Diagnostic::Warning,
              "no weights file has " + llvm::join(names, ", ") +
                  (names.size() == 1 ? ", so it stays an argument"
                                     : ", so they stay arguments")});
}

/// `--weights` is meant to replace all that `state_dict` has.
static void reportKept(const WeightFile &input,
                       ArrayRef<const Tree *> parameters,
                       const WeightMatches &matches, const Diagnose &diagnose) {
  llvm::DenseSet<const char *> own;
  for (const StoredTensor &tensor : input.tensors)
    if (tensor.isInStateDict && !tensor.bytes.empty())
      own.insert(tensor.bytes.data());
  auto kept = llvm::filter_to_vector(parameters, [&](const Tree *tree) {
    auto match = matches.find(tree->name);
    return match != matches.end() && own.contains(match->second.bytes.data());
  });
  if (kept.empty())
    return;
  std::string message = "no weights file has '" + kept.front()->stateKey + "'";
  if (kept.size() > 1)
    message += llvm::formatv(" or {0} more", kept.size() - 1);
  diagnose({Diagnostic::Warning,
            message + ", so the values in " + input.path + " are used"});
}

/// A write to one view of a storage would not show in the constant that
/// another had become.
static llvm::Error checkStateIsApart(mlir::func::FuncOp function,
                                     ArrayRef<const Tree *> parameters,
                                     const WeightFile &archive,
                                     const llvm::DenseSet<unsigned> &state) {
  llvm::StringMap<StringRef> spans;
  for (const StoredTensor &tensor : archive.tensors)
    spans[tensor.name] = tensor.span;
  for (const Tree *written : parameters) {
    if (written->kind != Tree::Kind::Tensor || !state.contains(written->slot))
      continue;
    StringRef a = spans.lookup(written->stateKey);
    for (const Tree *other : parameters)
      if (StringRef b = spans.lookup(other->stateKey);
          other != written && other->kind == Tree::Kind::Tensor &&
          a.begin() < b.end() && b.begin() < a.end() &&
          !function.getArgument(other->slot).use_empty())
        return llvm::createStringError(
            "the program writes to '" + written->stateKey +
            "', which shares memory with '" + other->stateKey + "' in " +
            archive.path + "; take the view in `forward`, or clone it");
  }
  return llvm::Error::success();
}

/// Reports tensors that are missing, left over, or do not fit.
static void review(const std::deque<EntryWeights> &entries,
                   ArrayRef<WeightFile> given, bool ownsState,
                   const Diagnose &report) {
  SmallVector<const Tree *> parameters;
  WeightMatches matches;
  for (const EntryWeights &entry : entries) {
    llvm::append_range(parameters, entry.parameters);
    for (const auto &match : entry.matches)
      matches[std::to_string(matches.size())] = match.second;
  }
  bool fits = true;
  for (const WeightFile &file : given)
    reportLeftovers(file, parameters, matches,
                    [&](const Diagnostic &diagnostic) {
                      fits &= diagnostic.severity != Diagnostic::Error;
                      report(diagnostic);
                    });
  for (const auto &[function, signature, files, own, found, state] : entries) {
    if (!files.empty())
      reportUnbound(own, found, state, report);
    if (fits && files.size() > 1 &&
        files.back().kind == WeightFile::Kind::Input)
      reportKept(files.back(), own, found, report);
    for (const WeightFile &file : files)
      if (llvm::Error error = checkStateIsApart(function, own, file, state))
        report({.message = toString(std::move(error))});
    for (const Tree *tree : own)
      if (tree->kind == Tree::Kind::Tensor && found.contains(tree->name) &&
          (ownsState || !state.contains(tree->slot)))
        if (llvm::Error error = checkParameter(
                declaredType(
                    mlir::func::FuncOp(function).getArgument(tree->slot)),
                tree->name, found.at(tree->name)))
          report({.message = toString(std::move(error))});
  }
}

/// Takes the weights, and with `ownsState` the state, out of the arguments.
static void bind(const EntryWeights &entry, bool ownsState,
                 WeightTable &table) {
  mlir::func::FuncOp function = entry.function;
  Signature signature = entry.signature;
  auto isState = [&](const Tree &tree) {
    return tree.kind == Tree::Kind::Tensor && entry.state.contains(tree.slot);
  };
  llvm::BitVector bound(function.getNumArguments());
  for (const Tree *tree : entry.parameters) {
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
    argument.replaceAllUsesWith(
        table.load(b, argument.getLoc(), declaredType(argument), nameOf(tree),
                   entry.matches.at(tree->name), !argument.use_empty()));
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

static std::vector<StateTensor> listState(std::deque<EntryWeights> &entries) {
  std::vector<StateTensor> state;
  for (EntryWeights &entry : entries)
    for (const Tree *tree : entry.parameters)
      if (isOwnTensor(tree) && entry.state.contains(tree->slot)) {
        auto match = entry.matches.find(tree->name);
        state.push_back(
            {entry.signature.name, nameOf(tree),
             declaredType(entry.function.getArgument(tree->slot)),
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
  for (auto [function, own] : llvm::zip_equal(entriesOf(module), files)) {
    EntryWeights &entry = entries.emplace_back(
        cast<mlir::func::FuncOp>(function), Signature::of(function), own);
    entry.parameters = candidatesOf(entry.signature);
    if (!succeeds(matchWeights(own, weightNamesOf(entry.signature))
                      .moveInto(entry.matches)))
      return mlir::failure();
  }
  if (failed(findState(module, entries)))
    return mlir::failure();
  std::vector<StateTensor> state = listState(entries);
  review(entries, options.weights, ownsState, report);
  if (!fits || (ownsState && !succeeds(mergeState(state))))
    return mlir::failure();

  WeightTable table(found, !options.mayReplaceWeights ? WeightTable::ByValue
                           : entries.size() == 1      ? WeightTable::None
                                                      : WeightTable::ByKey);
  for (const EntryWeights &entry : entries)
    bind(entry, ownsState, table);
  if (ownsState && !state.empty())
    addInitializer(module, state,
                   [&](mlir::OpBuilder &b, const StateTensor &tensor) {
                     return table.load(b, module.getLoc(), tensor.type,
                                       tensor.name, *tensor.saved);
                   });
  bound = std::move(table.bound);
  return mlir::success();
}

bool thunderc::hasWeights(mlir::ModuleOp module) {
  return module
      .walk([](prims::WeightOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}
