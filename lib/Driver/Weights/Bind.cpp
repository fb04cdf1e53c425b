//===- Bind.cpp - Parameters become constants -----------------------------===//

#include "Weights/Bind.h"

#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;

llvm::Expected<std::vector<WeightFile>>
thunderc::weightFilesOf(const llvm::SourceMgr &sources,
                        const Options &options) {
  std::vector<WeightFile> files = options.weights;
  const llvm::MemoryBuffer &input =
      *sources.getMemoryBuffer(sources.getMainFileID());
  if (!isArchive(input.getBuffer()))
    return files;
  WeightFile own{input.getBufferIdentifier().str(), WeightFile::Kind::Input};
  if (llvm::Error error = readArchiveTensors(input.getBuffer(), options.import)
                              .moveInto(own.tensors))
    return llvm::createStringError(own.path + ": " +
                                   toString(std::move(error)));
  for (StoredTensor &tensor : own.tensors)
    tensor.file = own.path;
  files.push_back(std::move(own));
  return files;
}

static void forEachNode(auto &tree, auto visit) {
  visit(tree);
  for (auto &item : tree.items)
    forEachNode(item, visit);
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

static llvm::Error bindOne(mlir::BlockArgument argument, const WeightName &name,
                           const StoredTensor &match) {
  prims::TensorType type = prims::typeOf(argument);
  Exprs strides = prims::stridesOf(argument);
  auto isConstant = std::mem_fn(&Expr::isConstant);
  if (!llvm::all_of(type.getSizes(), isConstant) ||
      !llvm::all_of(strides, isConstant))
    return llvm::createStringError(
        "'" + name.parameter +
        "' has a symbolic size, so it cannot be a weight");
  if (llvm::Error error = checkWeight(
          match, name.parameter, type.getDtype(),
          llvm::map_to_vector(type.getSizes(), std::mem_fn(&Expr::hint))))
    return error;

  auto b = mlir::OpBuilder::atBlockBegin(argument.getOwner());
  argument.replaceAllUsesWith(prims::WeightOp::create(
      b, argument.getLoc(), type, name.label(), type.withStrides(strides)));
  return llvm::Error::success();
}

/// The slots of a model's own tensors that it writes to. Whether a write
/// reaches one depends on strides, so a copy of the program is lowered that
/// far.
static mlir::FailureOr<llvm::DenseSet<unsigned>>
findState(mlir::ModuleOp module, ArrayRef<const Tree *> parameters) {
  llvm::DenseSet<unsigned> state;
  if (llvm::all_of(parameters,
                   [](auto *tree) { return tree->stateKey.empty(); }) ||
      !module.walk([](prims::CopyOp) { return mlir::WalkResult::interrupt(); })
           .wasInterrupted())
    return state;
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  mlir::PassManager passes(module.getContext());
  passes.enableVerifier(false);
  passes.addPass(prims::createPropagateStrides());
  passes.addPass(prims::createFunctionalize());
  if (failed(passes.run(*copy)))
    return mlir::failure();
  std::vector<Slot> slots = Signature::read(*copy)->slots;
  for (const Tree *tree : parameters)
    if (tree->kind == Tree::Kind::Tensor && !tree->stateKey.empty() &&
        slots[tree->slot].written)
      state.insert(tree->slot);
  return state;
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

mlir::LogicalResult thunderc::bindWeights(mlir::ModuleOp module,
                                          const llvm::SourceMgr &sources,
                                          const Options &options,
                                          WeightMatches &found) {
  std::vector<WeightFile> files;
  if (llvm::Error error = weightFilesOf(sources, options).moveInto(files)) {
    options.diagnose({.message = toString(std::move(error))});
    return mlir::failure();
  }
  if (files.empty())
    return mlir::success();
  mlir::FailureOr<Signature> signature = Signature::read(module);
  if (failed(signature))
    return mlir::failure();
  auto function = module.lookupSymbol<mlir::func::FuncOp>(mainFunctionName);
  SmallVector<const Tree *> parameters = candidatesOf(*signature);
  bool fits = true;
  auto report = [&](const Diagnostic &diagnostic) {
    fits &= diagnostic.severity != Diagnostic::Error;
    options.diagnose(diagnostic);
  };
  auto matches = matchWeights(files, weightNamesOf(*signature));
  if (!matches) {
    report({.message = toString(matches.takeError())});
    return mlir::failure();
  }
  auto state = findState(module, parameters);
  if (failed(state))
    return mlir::failure();
  for (const WeightFile &file : files)
    reportLeftovers(file, parameters, *matches, report);
  reportUnbound(parameters, *matches, *state, report);
  if (fits && files.size() > 1 && files.back().kind == WeightFile::Kind::Input)
    reportKept(files.back(), parameters, *matches, report);
  for (const WeightFile &file : files)
    if (llvm::Error error =
            checkStateIsApart(function, parameters, file, *state))
      report({.message = toString(std::move(error))});

  llvm::BitVector bound(function.getNumArguments());
  for (const Tree *tree : parameters) {
    if (tree->kind != Tree::Kind::Tensor || !matches->contains(tree->name))
      continue;
    if (state->contains(tree->slot)) {
      matches->erase(tree->name);
      continue;
    }
    if (llvm::Error error = bindOne(function.getArgument(tree->slot),
                                    nameOf(tree), matches->at(tree->name)))
      report({.message = toString(std::move(error))});
    bound.set(tree->slot);
  }
  if (!fits)
    return mlir::failure();

  std::vector<unsigned> renumbered;
  for (unsigned slot = 0, next = 0;
       slot < bound.size() + function.getNumResults(); ++slot)
    renumbered.push_back(slot < bound.size() && bound[slot] ? 0 : next++);
  auto renumber = [&](Tree &tree) {
    if (tree.kind == Tree::Kind::Tensor || tree.kind == Tree::Kind::Number)
      tree.slot = renumbered[tree.slot];
  };
  forEachNode(signature->arguments, [&](Tree &tree) {
    llvm::erase_if(tree.items, [&](const Tree &item) {
      return mayBeWeight(item, tree, *signature) &&
             matches->contains(item.name);
    });
    renumber(tree);
  });
  forEachNode(signature->results, renumber);
  signature->write(module);
  function.front().eraseArguments(bound);
  prims::updateType(function);
  found = std::move(*matches);
  return mlir::success();
}

bool thunderc::hasWeights(mlir::ModuleOp module) {
  return module
      .walk([](prims::WeightOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}
