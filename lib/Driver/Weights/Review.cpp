//===- Review.cpp - Whether the files suit the program --------------------===//

#include "Weights/Review.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;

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

void thunderc::reviewWeights(const std::deque<EntryWeights> &entries,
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
  for (const EntryWeights &entry : entries) {
    const auto &[function, signature, files, firstPlace, own, found, state] =
        entry;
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
        if (llvm::Error error = checkParameter(entry.typeOf(*tree), tree->name,
                                               found.at(tree->name)))
          report({.message = toString(std::move(error))});
  }
}
