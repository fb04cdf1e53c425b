//===- Matching.cpp - Which tensor a parameter stands for -----------------===//

#include "thunderc/Driver/WeightFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::ArrayRef;
using llvm::StringRef;

static std::string describe(StringRef dtype, ArrayRef<int64_t> shape) {
  return llvm::formatv("{0}[{1}]", dtype, llvm::iterator_range(shape));
}

llvm::Error WeightMatch::check(StringRef parameter, DType dtype,
                               ArrayRef<int64_t> shape) const {
  ArrayRef found(tensor->shape);
  // The format has no complex128, so that is stored as pairs.
  bool isPairs = dtype == DType::C128 && tensor->dtype == DType::F64 &&
                 !found.empty() && found.back() == 2;
  if (isPairs ? found.drop_back() == shape
              : tensor->dtype == dtype && found == shape)
    return llvm::Error::success();
  StringRef stored =
      tensor->dtype ? StringRef(info(*tensor->dtype).name) : tensor->dtypeName;
  return llvm::createStringError(
      "'" + tensor->name + "' is " + describe(stored, tensor->shape) + " in " +
      file->path + ", but the parameter '" + parameter + "' is " +
      describe(info(dtype).name, shape));
}

/// `fc1.Weight` gives `fc1_weight`, as in torch.export.
static std::string identifier(StringRef key) {
  std::string name = key.lower();
  std::ranges::replace_if(name, std::not_fn(llvm::isAlnum), '_');
  return name;
}

std::string thunderc::guessKey(StringRef parameter) {
  std::string lower = identifier(parameter);
  StringRef name = lower;
  // A prologue's path from its module.
  if (parameter.starts_with("fn."))
    return lower.substr(3);
  // Parameters, buffers and constants in torch.export, and all in Thunder.
  for (StringRef prefix : {"p_", "b_", "c_", "t_"})
    if (name.consume_front(prefix))
      return name.str();
  // Dynamo: `L_self_modules_fc1_parameters_weight_`.
  if (!name.consume_front("l_self_") || !name.consume_back("_"))
    return "";
  auto words = llvm::to_vector(llvm::split(name, '_'));
  llvm::erase_if(words, [](StringRef word) {
    return word == "modules" || word == "parameters" || word == "buffers";
  });
  return llvm::join(words, "_");
}

WeightName WeightName::parse(StringRef label) {
  if (!label.consume_back(")"))
    return {label, ""};
  auto [parameter, key] = label.split(" (");
  return {parameter, key};
}

std::string WeightName::label() const {
  return key.empty() ? parameter.str() : (parameter + " (" + key + ")").str();
}

using Pairs = std::vector<std::pair<StringRef, const StoredTensor *>>;
using Index = llvm::StringMap<llvm::SmallVector<const StoredTensor *, 1>>;

static void add(Pairs &pairs, StringRef parameter, const Index &index,
                StringRef name) {
  if (!name.empty())
    for (const StoredTensor *tensor : index.lookup(name))
      pairs.emplace_back(parameter, tensor);
}

static Pairs pairByName(const WeightFile &file, ArrayRef<WeightName> names) {
  Index index;
  for (const StoredTensor &tensor : file.tensors)
    index[tensor.name].push_back(&tensor);
  Pairs pairs;
  for (const WeightName &name : names)
    add(pairs, name.parameter, index, name.parameter);
  return pairs;
}

/// A tensor that has none of the keys may have one with other punctuation.
static Pairs pairByKey(const WeightFile &file, ArrayRef<WeightName> names) {
  llvm::StringSet<> keys;
  for (const WeightName &name : names)
    keys.insert(name.key);
  Index exact, loose;
  for (const StoredTensor &tensor : file.tensors)
    (keys.contains(tensor.name) ? exact[tensor.name]
                                : loose[identifier(tensor.name)])
        .push_back(&tensor);
  Pairs pairs;
  for (auto [parameter, key] : names)
    if (exact.contains(key))
      add(pairs, parameter, exact, key);
    else
      add(pairs, parameter, loose, identifier(key));
  return pairs;
}

static Pairs pairByGuess(const WeightFile &file, ArrayRef<WeightName> names) {
  // torch.export names `self_attn.weight` as it does `attn.weight`.
  Index whole, shortened;
  for (const StoredTensor &tensor : file.tensors) {
    whole[identifier(tensor.name)].push_back(&tensor);
    if (StringRef key = tensor.name; key.consume_front("self_"))
      shortened[identifier(key)].push_back(&tensor);
  }
  Pairs pairs;
  for (auto [parameter, key] : names) {
    add(pairs, parameter, whole, guessKey(parameter));
    if (llvm::is_contained({"p_", "b_", "c_"}, parameter.take_front(2)))
      add(pairs, parameter, shortened, guessKey(parameter));
  }
  return pairs;
}

constexpr llvm::StringLiteral advice =
    "; write the trace with thunderc.save, or name the tensors as it does";

/// Export adds a number to the second of two equal names. So a guess for `b_x`
/// may be meant for a `b_x_1` that has nothing else.
static llvm::Error checkGuesses(const llvm::StringMap<WeightMatch> &matches,
                                ArrayRef<WeightName> names) {
  for (auto [parameter, key] : names) {
    auto [stem, number] = parameter.rsplit('_');
    auto match = matches.find(stem);
    if (!matches.contains(parameter) && match != matches.end() &&
        match->second.tensor->name != stem && !number.empty() &&
        llvm::all_of(number, llvm::isDigit))
      return llvm::createStringError(
          "'" + match->second.tensor->name + "' in " +
          match->second.file->path + " may be meant for the parameter '" +
          stem + "' or '" + parameter + "'" + advice);
  }
  return llvm::Error::success();
}

llvm::Expected<llvm::StringMap<WeightMatch>>
thunderc::matchWeights(ArrayRef<WeightFile> files,
                       ArrayRef<WeightName> parameters) {
  bool hasKeys = llvm::any_of(
      parameters, [](const WeightName &name) { return !name.key.empty(); });
  llvm::StringMap<WeightMatch> matches;
  llvm::DenseMap<const StoredTensor *, StringRef> takers;
  for (const WeightFile &file : files) {
    // A key of `state_dict` may happen to be the name of an input.
    Pairs byKey = (hasKeys ? pairByKey : pairByGuess)(file, parameters);
    Pairs byName = pairByName(file, parameters);
    const Pairs &pairs = byName.size() > byKey.size() ? byName : byKey;
    for (auto [parameter, tensor] : pairs) {
      const WeightMatch &first =
          matches.try_emplace(parameter, WeightMatch{&file, tensor})
              .first->second;
      if (first.tensor != tensor)
        return llvm::createStringError("the parameter '" + parameter +
                                       "' matches both '" + first.tensor->name +
                                       "' in " + first.file->path + " and '" +
                                       tensor->name + "' in " + file.path);
      if (StringRef taker = takers.try_emplace(tensor, parameter).first->second;
          taker != parameter)
        return llvm::createStringError(
            "'" + tensor->name + "' in " + file.path +
            " matches both the parameters '" + taker + "' and '" + parameter +
            "'" + advice);
    }
  }
  if (!hasKeys)
    if (llvm::Error error = checkGuesses(matches, parameters))
      return error;
  return matches;
}
