//===- Callee.cpp - From the name in a trace to a row ---------------------===//

#include "Table/Callee.h"

namespace thunderc::importer {

/// Thunder's decompositions of these differ from eager in their treatment of
/// NaN, infinities or rounding, or are much slower than ours.
constexpr llvm::StringLiteral overriding[] = {
    "_softmax",      "softmax",
    "log_softmax",   "logsumexp",
    "relu",          "relu6",
    "gelu",          "silu",
    "sigmoid",       "max_pool1d",
    "max_pool2d",    "max_pool3d",
    "avg_pool1d",    "avg_pool2d",
    "avg_pool3d",    "div",
    "floor_divide",  "polygamma",
    "instance_norm", "scaled_dot_product_attention"};

/// Functions of torch.nn.functional whose last parameter is `inplace`, with its
/// position.
constexpr std::pair<llvm::StringLiteral, unsigned> inplaceFlags[] = {
    {"relu", 1},    {"relu6", 1},      {"silu", 1},        {"selu", 1},
    {"mish", 1},    {"hardswish", 1},  {"hardsigmoid", 1}, {"elu", 2},
    {"celu", 2},    {"leaky_relu", 2}, {"hardtanh", 3},    {"threshold", 3},
    {"dropout", 3}, {"dropout1d", 3},  {"dropout2d", 3},   {"dropout3d", 3}};

/// Where Python's functions have further parameters before or among ATen's: the
/// names of all after the first `shared`. Only None is taken for those.
constexpr struct {
  llvm::StringLiteral function;
  unsigned shared;
  llvm::StringLiteral others;
} pythonParameters[] = {
#define REDUCTION "size_average reduce reduction "
    {"binary_cross_entropy", 3, REDUCTION},
    {"binary_cross_entropy_with_logits", 3, REDUCTION "pos_weight"},
    {"cosine_embedding_loss", 4, REDUCTION},
    {"hinge_embedding_loss", 3, REDUCTION},
    {"kl_div", 2, REDUCTION "log_target"},
    {"l1_loss", 2, REDUCTION "weight"},
    {"margin_ranking_loss", 4, REDUCTION},
    {"mse_loss", 2, REDUCTION "weight"},
    {"nll_loss", 3, "size_average ignore_index reduce reduction"},
    {"poisson_nll_loss", 4, "size_average eps reduce reduction"},
    {"smooth_l1_loss", 2, REDUCTION "beta"},
    {"soft_margin_loss", 2, REDUCTION},
    {"triplet_margin_loss", 7, REDUCTION},
#undef REDUCTION
};

constexpr llvm::StringLiteral functionalModule = "torch.nn.functional.";

/// Gives "add" for `ltorch.add`, and "special_ndtr" for `torch.special.ndtr`.
static std::string pythonFunction(StringRef name) {
  for (StringRef module :
       {"ltorch.", "torch.nn.functional.", "torch._C._nn.", "torch._refs.",
        "torch.Tensor.", "torch.", "Tensor."})
    if (name.consume_front(module))
      return llvm::join(llvm::split(name, '.'), "_");
  return "";
}

Callee::Callee(StringRef spelling) : name(spelling) {
  // Thunder's executor prints the module's name twice.
  bool isOperator = name.consume_front("torch.ops.") ||
                    name.consume_front("torch.torch.ops.");
  auto [operation, overload] = splitOverload(name);
  if (!isOperator && !(function = pythonFunction(name)).empty()) {
    if (name.starts_with(functionalModule))
      collect("functional." + function, "");
    else if (name.contains("Tensor."))
      collect("method." + function, "");
    if (exists() || !exclusion.empty())
      return;
    if (name.starts_with("ltorch."))
      collect(name.str(), "");
    collect("torch." + function, "");
    collect("aten." + function, "");
    // Thunder prints torch.special.ndtr as ltorch.ndtr.
    for (const char *module : {"aten.special_", "aten.linalg_", "aten.fft_"})
      if (!exists() && name.starts_with("ltorch."))
        collect(module + function, "");
  } else if (!name.contains('.')) {
    // FX imports `math.ceil` as `math_ceil`.
    StringRef leaf = name;
    std::string module = leaf.consume_front("math_")        ? "math."
                         : leaf.consume_front("_operator_") ? "operator."
                                                            : "python.";
    collect(module + leaf.str(), "");
  } else {
    if (!isOperator && overload.empty() && name.starts_with("prims."))
      collect("thunder." + name.split('.').second.str(), "");
    collect(operation.str(), overload);
    needsOut = isOutOverload(overload) && !operation.contains("_foreach_") &&
               llvm::none_of(Table::get().overloads(operation),
                             [&, wanted = overload](Table::Overload entry) {
                               return entry.name == wanted;
                             });
    if (needsOut && !exists())
      collect(operation.str(), "");
  }
}

void Callee::collect(const std::string &operation, StringRef overload) {
  const Table &table = Table::get();
  auto take = [&](StringRef operation, Variant variant) {
    size_t before = candidates.size();
    for (Table::Overload entry : table.overloads(operation))
      // PyTorch does not always give a variant's overloads the same names.
      if ((overload.empty() || entry.name == overload ||
           variant != Variant::Plain) &&
          (variant != Variant::Copy || entry.row->kind == Row::Kind::View))
        candidates.push_back({entry.row, variant});
    if (exclusion.empty())
      exclusion = table.exclusion(operation);
    return candidates.size() > before;
  };
  if (take(operation, Variant::Plain))
    return;
  auto [scope, leaf] = StringRef(operation).split('.');
  if (scope == "aten" && leaf.consume_front("_foreach_") &&
      !overload.contains("out")) {
    forEach = true;
    return collect(("aten." + leaf).str(), "");
  }
  if (leaf.starts_with("__i"))
    take((scope + ".__" + leaf.drop_front(3)).str(), Variant::InPlace);
  else if (leaf.consume_back("_"))
    take((scope + "." + leaf).str(), Variant::InPlace);
  else if (leaf.consume_back("_copy"))
    take((scope + "." + leaf).str(), Variant::Copy);
}

std::string Callee::whyUnsupported() const {
  if (name.contains("_functorch."))
    return ("unsupported operation '" + name +
            "'; call run_decompositions() on the exported program to spell "
            "out grad, jvp and their like")
        .str();
  return ("unsupported operation '" + name + (exclusion.empty() ? "'" : "': ") +
          exclusion)
      .str();
}

bool Callee::overridesDecomposition() const {
  StringRef pure = function;
  pure.consume_back("_");
  return llvm::is_contained(overriding, pure) && exists();
}

bool Callee::isPointwise() const {
  return llvm::any_of(candidates, [](Candidate each) {
    return each.row->kind == Row::Kind::Pointwise;
  });
}

/// Turns the arguments whose positions are not ATen's into keywords.
void Callee::nameArguments(Arguments &arguments) const {
  const auto *row = llvm::find_if(pythonParameters, [&](const auto &entry) {
    return entry.function == function;
  });
  if (row == std::end(pythonParameters) ||
      !name.starts_with(functionalModule) ||
      arguments.positional.size() <= row->shared)
    return;
  StringRef names = row->others;
  for (const Object &value :
       llvm::drop_begin(arguments.positional, row->shared)) {
    auto [keyword, rest] = names.split(' ');
    arguments.keywords.emplace_back(keyword, value);
    names = rest;
  }
  arguments.positional.truncate(row->shared);
}

/// Removes the argument `inplace`, and gives its value.
bool Callee::takeInplaceFlag(Arguments &arguments) const {
  const auto *flag = llvm::find_if(
      inplaceFlags, [&](const auto &entry) { return entry.first == function; });
  if (flag == std::end(inplaceFlags))
    return false;
  if (arguments.positional.size() == flag->second + 1)
    return arguments.positional.pop_back_val().as<bool>();
  bool inplace = false;
  llvm::erase_if(arguments.keywords, [&](const auto &keyword) {
    if (keyword.first == "inplace")
      inplace = keyword.second.template as<bool>();
    return keyword.first == "inplace";
  });
  return inplace;
}

Object Callee::run(Candidate candidate, llvm::MutableArrayRef<Object> bound,
                   bool inplace) {
  auto [row, variant] = candidate;
  bool isView = row->kind == Row::Kind::View;
  // `resize_` and `resize_as_` have rows of their own.
  if (!inplace && variant != Variant::InPlace &&
      !(isView && row->text.starts_with("aten.resize_"))) {
    Object result = row->run(bound);
    return variant == Variant::Copy ? mapTensors(result, contiguousCopy)
                                    : result;
  }
  require(!bound.empty(), "there is no tensor to write to");
  auto self = bound.front().as<Tensor>();
  require(!self.isNumber(), "cannot write to {0}", self.describe());
  if (!isView)
    return runInPlace(*row, bound);
  auto result = row->run(bound).as<Tensor>();
  if (result.value() != self.value())
    changed.push_back({self, result});
  return result;
}

std::optional<Object> Callee::tryCall(const Arguments &arguments) {
  return forEach ? tryForEach(arguments) : tryOnce(arguments);
}

std::optional<Object> Callee::tryForEach(const Arguments &arguments) {
  SmallVector<Object, 2> results;
  size_t count = 0;
  for (const Object &argument : arguments.positional)
    count = std::max(count,
                     argument.sequence().value_or(ArrayRef<Object>()).size());
  require(count > 0, "expected a non-empty list of tensors");
  for (size_t index = 0; index < count; ++index) {
    Arguments one = arguments;
    for (auto [argument, list] :
         llvm::zip(one.positional, arguments.positional))
      if (std::optional<ArrayRef<Object>> items = list.sequence()) {
        require(items->size() == count, "the lists have lengths {0} and {1}",
                items->size(), count);
        argument = (*items)[index];
      }
    std::optional<Object> result = tryOnce(one);
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

std::optional<Object> Callee::tryOnce(const Arguments &given) {
  Arguments arguments = given;
  nameArguments(arguments);
  bool inplace = takeInplaceFlag(arguments);
  for (bool numbers : {false, true})
    for (Candidate candidate : candidates) {
      const Schema &schema = candidate.row->schema();
      Arguments rest = arguments;
      Tensors outs =
          needsOut || !function.empty() ? takeOuts(rest, schema) : Tensors();
      auto bound = schema.bind(std::move(rest),
                               {numbers, /*pythonSpelling=*/!function.empty()},
                               whyNotBound);
      if (!bound)
        continue;
      require(!outs.empty() || !needsOut,
              "expected a tensor for each result, as a keyword such as 'out'");
      return outs.empty() ? run(candidate, *bound, inplace)
                          : runWithOuts(*candidate.row, *bound, outs, changed);
    }
  return std::nullopt;
}

Object Callee::call(const Arguments &arguments) {
  require(exists(), "{0}", whyUnsupported());
  if (std::optional<Object> result = tryCall(arguments))
    return *result;
  refuse(candidates.size() == 1
             ? "{0}"
             : "no overload takes these arguments; the last one {0}",
         whyNotBound);
}

Object call(StringRef name, ArrayRef<Object> positional,
            ArrayRef<std::pair<StringRef, Object>> keywords) {
  return Callee(name).call(
      {llvm::to_vector<4>(positional), llvm::to_vector<0>(keywords)});
}

} // namespace thunderc::importer
