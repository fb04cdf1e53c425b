//===- Bind.cpp - Parameters become constants -----------------------------===//

#include "Weights/Bind.h"

#include "thunderc/Prims/Ops.h"
#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Weights.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;

static void forEachNode(auto &tree, auto visit) {
  visit(tree);
  for (auto &item : tree.items)
    forEachNode(item, visit);
}

/// A trace need not give the type of a parameter that it never reads.
/// With a prologue, the user's own arguments stay as they are.
static bool mayBeWeight(const Tree &tree, const Signature &signature) {
  if (signature.arguments.traits & Tree::Guarded &&
      !(tree.traits & Tree::Captured))
    return false;
  return tree.kind == Tree::Kind::Tensor || tree.kind == Tree::Kind::Ignored;
}

static SmallVector<const Tree *> candidatesOf(const Signature &signature) {
  SmallVector<const Tree *> found;
  forEachNode(signature.arguments, [&](const Tree &tree) {
    if (mayBeWeight(tree, signature))
      found.push_back(&tree);
  });
  return found;
}

static WeightName nameOf(const Tree *tree) {
  return {tree->name, tree->stateKey};
}

SmallVector<WeightName> thunderc::weightNamesOf(const Signature &signature) {
  return llvm::map_to_vector(candidatesOf(signature), nameOf);
}

static llvm::Error bindOne(mlir::BlockArgument argument, const WeightName &name,
                           const WeightMatch &match) {
  prims::TensorType type = prims::typeOf(argument);
  Exprs strides = prims::stridesOf(argument);
  auto isConstant = std::mem_fn(&Expr::isConstant);
  if (!llvm::all_of(type.getSizes(), isConstant) ||
      !llvm::all_of(strides, isConstant))
    return llvm::createStringError(
        "'" + name.parameter +
        "' has a symbolic size, so it cannot be a weight");
  if (llvm::Error error = match.check(
          name.parameter, type.getDtype(),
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
                            const llvm::StringMap<WeightMatch> &matches,
                            const Diagnose &diagnose) {
  // By their data, since tied weights need only one of their names to match.
  llvm::DenseSet<const char *> used;
  for (const auto &match : matches)
    if (match.second.file == &file)
      used.insert(match.second.tensor->bytes.data());
  SmallVector<StringRef> names;
  for (const StoredTensor &tensor : file.tensors)
    if (!used.contains(tensor.bytes.data()))
      names.push_back(tensor.name);
  if (names.empty())
    return;
  std::string message = llvm::formatv("'{0}' in {1} matches no parameter",
                                      names.front(), file.path);
  if (names.size() > 1)
    message +=
        llvm::formatv(", nor do {0} more of its tensors", names.size() - 1);
  diagnose({used.empty() ? Diagnostic::Error : Diagnostic::Warning, message});
}

/// Names those of the model's own tensors that the files lack. Where the trace
/// has no keys, only a file that has some makes the names worth a guess.
static void reportUnbound(ArrayRef<const Tree *> parameters,
                          const llvm::StringMap<WeightMatch> &matches,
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

mlir::LogicalResult thunderc::bindWeights(mlir::ModuleOp module,
                                          ArrayRef<WeightFile> files,
                                          const Diagnose &diagnose) {
  mlir::FailureOr<Signature> signature = Signature::read(module);
  if (failed(signature))
    return mlir::failure();
  auto function = module.lookupSymbol<mlir::func::FuncOp>(mainFunctionName);
  SmallVector<const Tree *> parameters = candidatesOf(*signature);
  bool fits = true;
  auto report = [&](const Diagnostic &diagnostic) {
    fits &= diagnostic.severity != Diagnostic::Error;
    diagnose(diagnostic);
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
    reportLeftovers(file, *matches, report);
  reportUnbound(parameters, *matches, *state, report);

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
      return mayBeWeight(item, *signature) && matches->contains(item.name);
    });
    renumber(tree);
  });
  forEachNode(signature->results, renumber);
  signature->write(module);
  function.front().eraseArguments(bound);
  prims::updateType(function);
  return mlir::success();
}

bool thunderc::hasWeights(mlir::ModuleOp module) {
  return module
      .walk([](prims::WeightOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}
