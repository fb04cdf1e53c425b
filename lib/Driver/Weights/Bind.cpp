//===- Bind.cpp - Parameters become constants -----------------------------===//

#include "Weights/Bind.h"

#include "thunderc/Prims/Passes.h"
#include "thunderc/Prims/Signature.h"
#include "thunderc/Prims/Weights.h"

#include "llvm/ADT/BitVector.h"

using namespace thunderc;

static void forEachNode(Tree &tree, function_ref<void(Tree &)> visit) {
  visit(tree);
  for (Tree &item : tree.items)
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

static mlir::LogicalResult bindOne(mlir::BlockArgument argument, StringRef name,
                                   const WeightMatch &match) {
  prims::TensorType type = prims::typeOf(argument);
  Exprs strides = prims::stridesOf(argument);
  auto isConstant = std::mem_fn(&Expr::isConstant);
  if (!llvm::all_of(type.getSizes(), isConstant) ||
      !llvm::all_of(strides, isConstant))
    return mlir::emitError(argument.getLoc())
           << "'" << name << "' has a symbolic size, so it cannot be a weight";
  if (llvm::Error error = match.check(
          name, type.getDtype(),
          llvm::map_to_vector(type.getSizes(), std::mem_fn(&Expr::hint))))
    return mlir::emitError(argument.getLoc(), toString(std::move(error)));

  auto b = mlir::OpBuilder::atBlockBegin(argument.getOwner());
  argument.replaceAllUsesWith(prims::WeightOp::create(
      b, argument.getLoc(), type, name, type.withStrides(strides)));
  return mlir::success();
}

/// A checkpoint may hold more than a trace needs, but not only that.
static mlir::LogicalResult
reportLeftovers(mlir::Location location, const WeightFile &file,
                const llvm::StringMap<WeightMatch> &matches) {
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
    return mlir::success();
  mlir::InFlightDiagnostic report =
      used.empty() ? mlir::emitError(location) : mlir::emitWarning(location);
  report << "'" << names.front() << "' in " << file.path
         << " matches no parameter";
  if (names.size() > 1)
    report << ", nor do " << names.size() - 1 << " more of its tensors";
  return mlir::failure(used.empty());
}

mlir::LogicalResult thunderc::bindWeights(mlir::ModuleOp module,
                                          ArrayRef<WeightFile> files) {
  mlir::FailureOr<Signature> signature = Signature::read(module);
  if (failed(signature))
    return mlir::failure();
  auto function = module.lookupSymbol<mlir::func::FuncOp>(mainFunctionName);
  SmallVector<const Tree *> parameters;
  forEachNode(signature->arguments, [&](Tree &tree) {
    if (mayBeWeight(tree, *signature))
      parameters.push_back(&tree);
  });
  auto matches =
      matchWeights(files, llvm::map_to_vector(parameters, [](const Tree *tree) {
                     return StringRef(tree->name);
                   }));
  if (!matches)
    return mlir::emitError(function.getLoc(), toString(matches.takeError()));

  llvm::BitVector bound(function.getNumArguments());
  bool fits = true;
  for (const Tree *tree : parameters)
    if (tree->kind == Tree::Kind::Tensor && matches->contains(tree->name)) {
      fits &= succeeded(bindOne(function.getArgument(tree->slot), tree->name,
                                matches->at(tree->name)));
      bound.set(tree->slot);
    }
  for (const WeightFile &file : files)
    fits &= succeeded(reportLeftovers(function.getLoc(), file, *matches));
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
