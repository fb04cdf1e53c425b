//===- Matching.cpp - Which tensor a parameter stands for -----------------===//

#include "thunderc/Driver/WeightFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;

static std::string describe(StringRef dtype, ArrayRef<int64_t> shape) {
  return llvm::formatv("{0}[{1}]", dtype, llvm::iterator_range(shape));
}

llvm::Error thunderc::checkWeight(const StoredTensor &tensor,
                                  StringRef parameter, DType dtype,
                                  ArrayRef<int64_t> shape) {
  ArrayRef found(tensor.shape);
  // The format has no complex128, so that is stored as pairs.
  bool isPairs = dtype == DType::C128 && tensor.dtype == DType::F64 &&
                 !found.empty() && found.back() == 2;
  bool hasDtype = tensor.dtype && (tensor.dtype == dtype ||
                                   computeType(*tensor.dtype) == dtype);
  if (isPairs ? found.drop_back() == shape : hasDtype && found == shape)
    return llvm::Error::success();
  StringRef stored =
      tensor.dtype ? StringRef(info(*tensor.dtype).name) : tensor.dtypeName;
  return llvm::createStringError(
      "'" + tensor.name + "' is " + describe(stored, tensor.shape) + " in " +
      tensor.file + ", but the parameter '" + parameter + "' is " +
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

static auto tensorsOf(const WeightFile &file) {
  return llvm::concat<const StoredTensor>(file.tensors, file.aliases);
}

static void add(Pairs &pairs, StringRef parameter, const Index &index,
                StringRef name) {
  if (!name.empty())
    for (const StoredTensor *tensor : index.lookup(name))
      pairs.emplace_back(parameter, tensor);
}

static Pairs pairByName(const WeightFile &file, ArrayRef<WeightName> names) {
  Index index;
  for (const StoredTensor &tensor : tensorsOf(file))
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
  for (const StoredTensor &tensor : tensorsOf(file))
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
  for (const StoredTensor &tensor : tensorsOf(file)) {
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
static llvm::Error checkGuesses(const WeightMatches &matches,
                                ArrayRef<WeightName> names) {
  for (auto [parameter, key] : names) {
    auto [stem, number] = parameter.rsplit('_');
    auto match = matches.find(stem);
    if (!matches.contains(parameter) && match != matches.end() &&
        match->second.name != stem && !number.empty() &&
        llvm::all_of(number, llvm::isDigit))
      return llvm::createStringError(
          "'" + match->second.name + "' in " + match->second.file +
          " may be meant for the parameter '" + stem + "' or '" + parameter +
          "'" + advice);
  }
  return llvm::Error::success();
}

/// A wrapper puts `model.` before the keys, and a checkpoint of a larger model
/// before its names. This takes the prefix that pairs the most tensors.
static llvm::Expected<Pairs> pairByPrefix(const WeightFile &file,
                                          ArrayRef<WeightName> names) {
  auto forEachCut = [](StringRef name, auto visit) {
    for (size_t at = name.find('.'); at != name.npos;
         at = name.find('.', at + 1))
      visit(name.take_front(at + 1), name.drop_front(at + 1));
  };
  llvm::StringMap<StringRef> parameterOfKey;
  llvm::StringMap<const StoredTensor *> tensorOfName;
  for (auto [parameter, key] : names)
    if (!key.empty())
      parameterOfKey[key] = parameter;
  for (const StoredTensor &tensor : tensorsOf(file))
    tensorOfName[tensor.name] = &tensor;
  // By the prefix, and by whether it is the file's.
  std::map<std::pair<StringRef, bool>, Pairs> choices;
  for (const WeightName &name : names)
    forEachCut(name.key, [&](StringRef prefix, StringRef rest) {
      if (const StoredTensor *tensor = tensorOfName.lookup(rest))
        choices[{prefix, false}].emplace_back(name.parameter, tensor);
    });
  for (const StoredTensor &tensor : tensorsOf(file))
    forEachCut(tensor.name, [&](StringRef prefix, StringRef rest) {
      if (parameterOfKey.contains(rest))
        choices[{prefix, true}].emplace_back(parameterOfKey[rest], &tensor);
    });

  auto ranking = llvm::to_vector(llvm::make_pointer_range(choices));
  llvm::sort(ranking, [](const auto *a, const auto *b) {
    return std::pair(b->second.size(), a->first) <
           std::pair(a->second.size(), b->first);
  });
  if (ranking.size() > 1 &&
      ranking[0]->second.size() == ranking[1]->second.size())
    return llvm::createStringError(
        "the names in " + file.path +
        " fit the model as well with the prefix '" + ranking[0]->first.first +
        "' as with '" + ranking[1]->first.first +
        "'; name the tensors as the model's state_dict does");
  return ranking.empty() ? Pairs() : ranking.front()->second;
}

static llvm::Expected<Pairs> pairUp(const WeightFile &file,
                                    ArrayRef<WeightName> names, bool hasKeys) {
  // A key of `state_dict` may happen to be the name of an input.
  Pairs pairs = (hasKeys ? pairByKey : pairByGuess)(file, names);
  if (Pairs byName = pairByName(file, names); byName.size() > pairs.size())
    pairs = byName;
  auto isAlias = [&](const auto &pair) {
    return llvm::is_contained(llvm::make_pointer_range(file.aliases),
                              pair.second);
  };
  if (!llvm::all_of(pairs, isAlias))
    return pairs;
  llvm::Expected<Pairs> prefixed = pairByPrefix(file, names);
  // A tied head may lie outside the prefix, as GPT-2's does.
  for (const auto &pair : pairs)
    if (prefixed && llvm::none_of(*prefixed, [&](const auto &other) {
          return other.first == pair.first || other.second == pair.second;
        }))
      prefixed->push_back(pair);
  return prefixed;
}

static llvm::Error addFromCheckpoint(const Pairs &pairs,
                                     WeightMatches &matches) {
  llvm::DenseMap<const StoredTensor *, StringRef> takers;
  for (auto [parameter, tensor] : pairs) {
    if (auto [first, isNew] = matches.try_emplace(parameter, *tensor);
        !isNew && takers.lookup(tensor) != parameter)
      return llvm::createStringError("the parameter '" + parameter +
                                     "' matches both '" + first->second.name +
                                     "' in " + first->second.file + " and '" +
                                     tensor->name + "' in " + tensor->file);
    if (StringRef taker = takers.try_emplace(tensor, parameter).first->second;
        taker != parameter)
      return llvm::createStringError("'" + tensor->name + "' in " +
                                     tensor->file +
                                     " matches both the parameters '" + taker +
                                     "' and '" + parameter + "'" + advice);
  }
  return llvm::Error::success();
}

/// Tensors that are tied in the archive are replaced together.
static llvm::Error addFromArchive(const Pairs &pairs, WeightMatches &matches) {
  llvm::DenseMap<StringRef::iterator, SmallVector<Pairs::value_type, 1>> starts;
  for (auto pair : pairs)
    if (matches.contains(pair.first) && !pair.second->bytes.empty())
      starts[pair.second->bytes.data()].push_back(pair);
  for (auto [parameter, own] : pairs)
    for (auto [other, theirs] : starts.lookup(own->bytes.data())) {
      if (theirs->shape != own->shape || theirs->dtype != own->dtype)
        continue;
      const StoredTensor &given = matches.at(other),
                         &taken = matches.try_emplace(parameter, given)
                                      .first->second;
      if (taken.bytes.data() != given.bytes.data() &&
          taken.bytes != given.bytes)
        return llvm::createStringError(
            "'" + own->name + "' and '" + theirs->name + "' are tied in " +
            own->file + ", but differ in " + given.file +
            "; export a model in which they are not tied");
    }
  for (auto [parameter, own] : pairs)
    matches.try_emplace(parameter, *own);
  return llvm::Error::success();
}

llvm::Expected<WeightMatches>
thunderc::matchWeights(ArrayRef<WeightFile> files,
                       ArrayRef<WeightName> parameters) {
  bool hasKeys = llvm::any_of(
      parameters, [](const WeightName &name) { return !name.key.empty(); });
  auto ordered = llvm::to_vector(llvm::make_pointer_range(files));
  llvm::sort(ordered, [](const WeightFile *a, const WeightFile *b) {
    return std::pair(a->kind, a) < std::pair(b->kind, b);
  });
  // A library keeps just one of the names of a tied weight, and a checkpoint
  // may have another. So an archive's other keys take part too.
  auto names = llvm::to_vector(parameters);
  llvm::StringSet<> known;
  for (auto [parameter, key] : parameters)
    known.insert_range(ArrayRef{parameter, key});
  if (hasKeys && !ordered.empty() &&
      ordered.back()->kind == WeightFile::Kind::Archive)
    for (const StoredTensor &tensor : ordered.back()->tensors)
      if (known.insert(tensor.name).second)
        names.push_back({tensor.name, tensor.name});

  WeightMatches matches;
  for (const WeightFile *file : ordered) {
    llvm::Expected<Pairs> pairs = pairUp(*file, names, hasKeys);
    if (!pairs)
      return pairs.takeError();
    if (llvm::Error error = file->kind == WeightFile::Kind::Checkpoint
                                ? addFromCheckpoint(*pairs, matches)
                                : addFromArchive(*pairs, matches))
      return error;
  }
  for (const WeightName &added : llvm::drop_begin(names, parameters.size()))
    matches.erase(added.parameter);
  if (!hasKeys)
    if (llvm::Error error = checkGuesses(matches, parameters))
      return error;
  return matches;
}
