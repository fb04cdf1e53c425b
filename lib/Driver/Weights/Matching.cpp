//===- Matching.cpp - Which tensor a parameter stands for -----------------===//

#include "thunderc/Driver/WeightFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace thunderc;
using llvm::ArrayRef;
using llvm::StringRef;

static std::string describe(StringRef dtype, ArrayRef<int64_t> shape) {
  return llvm::formatv("{0}[{1}]", dtype, llvm::iterator_range(shape));
}

llvm::Error WeightMatch::check(StringRef parameter, DType dtype,
                               ArrayRef<int64_t> shape) const {
  if (tensor->dtype == dtype && ArrayRef(tensor->shape) == shape)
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

/// The identifier of the key in `state_dict` that a parameter is named after,
/// or nothing.
static std::string keyOf(StringRef parameter) {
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

using Pairs = std::vector<std::pair<StringRef, const StoredTensor *>>;

static Pairs pairUp(const WeightFile &file, ArrayRef<StringRef> parameters,
                    llvm::function_ref<std::string(StringRef)> ofParameter,
                    llvm::function_ref<std::string(StringRef)> ofTensor) {
  llvm::StringMap<llvm::SmallVector<const StoredTensor *, 1>> byKey;
  for (const StoredTensor &tensor : file.tensors)
    byKey[ofTensor(tensor.name)].push_back(&tensor);
  byKey.erase("");
  Pairs pairs;
  for (StringRef parameter : parameters)
    for (const StoredTensor *tensor : byKey.lookup(ofParameter(parameter)))
      pairs.emplace_back(parameter, tensor);
  return pairs;
}

llvm::Expected<llvm::StringMap<WeightMatch>>
thunderc::matchWeights(ArrayRef<WeightFile> files,
                       ArrayRef<StringRef> parameters) {
  llvm::StringMap<WeightMatch> matches;
  llvm::DenseMap<const StoredTensor *, StringRef> takers;
  for (const WeightFile &file : files) {
    auto same = [](StringRef name) { return name.str(); };
    // A key of `state_dict` may happen to be the name of an input.
    Pairs byKey = pairUp(file, parameters, keyOf, identifier);
    Pairs byName = pairUp(file, parameters, same, same);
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
            "'; name the tensors as the trace does");
    }
  }
  return matches;
}
