//===- Annotations.cpp - Changing the types that a trace states -----------===//

#include "Interpreter/Annotations.h"

#include "Refusal.h"
#include "thunderc/Prims/Strides.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace thunderc::importer {

/// The type of the tensor argument of that name, or null.
static syntax::Type *findArgument(syntax::Graph &graph, StringRef name) {
  syntax::Type *type = nullptr;
  auto search = [&](llvm::MutableArrayRef<syntax::Binding> bindings) {
    for (syntax::Binding &binding : bindings)
      if (binding.name == name &&
          (binding.type.kind == syntax::Type::Kind::Tensor ||
           binding.type.kind == syntax::Type::Kind::SymbolicTensor))
        type = &binding.type;
  };
  search(graph.parameters);
  // A backward trace unpacks its tensors from collections.
  for (syntax::Statement &statement : graph.body)
    if (statement.unpacks && statement.value.kind == syntax::Node::Kind::Name)
      search(statement.targets);
  return type;
}

/// Thunder annotates max pooling's saved indices with the input's dtype.
static void correctPoolingIndices(syntax::Graph &graph) {
  for (const syntax::Statement &statement : graph.body) {
    const syntax::Node &call = statement.value;
    if (call.name.starts_with("max_pool") && call.name.ends_with("_backward") &&
        !call.items.empty())
      if (syntax::Type *type = findArgument(graph, call.items.back().name))
        type->dtype = DType::I64;
  }
}

/// In the gradient of a maximum, Thunder counts ties with a sum of bools, and
/// annotates the views of that count as bools.
static void correctCounts(llvm::MutableArrayRef<syntax::Statement> statements,
                          llvm::StringSet<> &counts) {
  for (syntax::Statement &statement : statements) {
    correctCounts(statement.decomposition, counts);
    const syntax::Node &call = statement.value;
    if (statement.targets.size() != 1 || call.items.empty())
      continue;
    syntax::Binding &target = statement.targets.front();
    StringRef operation = StringRef(call.name).rsplit('.').second;
    if (target.type.dtype == DType::Bool &&
        counts.contains(call.items.front().name) &&
        llvm::is_contained(
            {"unsqueeze", "expand", "broadcast_in_dim", "shallow_copy"},
            operation))
      target.type.dtype = DType::I64;
    else if (call.name != "torch.sum" || target.type.dtype != DType::I64)
      continue;
    counts.insert(target.name);
  }
}

/// The place of the saved mean, which the saved deviation follows.
static constexpr std::pair<llvm::StringLiteral, size_t> normGradients[] = {
    {"batch_norm_backward", 5},
    {"layer_norm_backward", 3},
    {"group_norm_backward", 2}};

/// A norm of 16-bit floats with f32 parameters, as under autocast, has f32
/// statistics. PyTorch's fake tensors give some of its results other dtypes.
static void correctMixedNorms(syntax::Graph &graph) {
  // The type of each name, and of the tensor that it is another name for.
  llvm::StringMap<syntax::Type *> types, origins;
  llvm::StringSet<> unreliable;
  for (syntax::Binding &parameter : graph.parameters)
    types[parameter.name] = origins[parameter.name] = &parameter.type;
  auto dtypeOf = [&](const syntax::Node &node) -> std::optional<DType> {
    const syntax::Type *type = types.lookup(node.name);
    if (type && (type->kind == syntax::Type::Kind::Tensor ||
                 type->kind == syntax::Type::Kind::SymbolicTensor))
      return type->dtype;
    return std::nullopt;
  };
  for (syntax::Statement &statement : graph.body) {
    const syntax::Node &call = statement.value;
    if (call.items.empty() || statement.targets.size() != 1)
      continue;
    syntax::Binding &target = statement.targets.front();
    StringRef name = call.name, first = call.items.front().name;
    types[target.name] = &target.type;
    bool isAlias = name.contains("aten.detach") || name.contains("aten.alias");
    if (isAlias)
      origins[target.name] = origins.lookup(first);
    if ((isAlias || name == "operator.getitem") && unreliable.contains(first)) {
      unreliable.insert(target.name);
      target.type = {.loc = target.type.loc};
    }
    if (!name.contains("aten.") || !name.contains("_norm") ||
        !isHalf(dtypeOf(call.items.front()).value_or(DType::F32)) ||
        !llvm::is_contained(llvm::map_range(call.items, dtypeOf), DType::F32))
      continue;
    unreliable.insert(target.name);
    for (auto [gradient, place] : normGradients)
      for (size_t k : {place, place + 1})
        if (name.contains(gradient) && k < call.items.size())
          for (auto *table : {&types, &origins})
            if (syntax::Type *type = table->lookup(call.items[k].name))
              type->dtype = DType::F32;
  }
}

void correctAnnotations(syntax::Graph &graph) {
  correctMixedNorms(graph);
  correctPoolingIndices(graph);
  llvm::StringSet<> counts;
  correctCounts(graph.body, counts);
}

static std::vector<std::string> channelsLastTexts(ArrayRef<std::string> sizes) {
  std::vector<std::string> strides(sizes.size(), "1");
  // From the channels to the last dimension, and from there back to the batch.
  for (size_t inner = 1, dim = sizes.size() - 1; inner != 0;
       inner = dim, dim = dim > 2 ? dim - 1 : 0)
    strides[dim] = strides[inner] + "*(" + sizes[inner] + ")";
  return strides;
}

void stateLayout(syntax::Graph &graph, StringRef option) {
  auto [name, layout] = option.split('=');
  syntax::Type *type = findArgument(graph, name);
  if (!type)
    refuseAt(graph.loc, "--layout {0}: no tensor parameter is named '{1}'",
             option, name);

  bool isSymbolic = type->kind == syntax::Type::Kind::SymbolicTensor;
  size_t rank = isSymbolic ? type->sizeTexts.size() : type->sizes.size();
  type->strideTexts.reset();
  if (layout == "contiguous") {
    type->strides.reset();
  } else if (layout == "channels_last" || layout == "channels_last_3d") {
    if (rank != 5 && (rank != 4 || layout.ends_with("3d")))
      refuseAt(type->loc, "--layout {0}: '{1}' has {2} dimensions", option,
               name, rank);
    if (isSymbolic)
      type->strideTexts = channelsLastTexts(type->sizeTexts);
    else
      type->strides = channelsLastStrides(type->sizes);
  } else if (isSymbolic) {
    type->strideTexts.emplace();
    for (StringRef text : llvm::split(layout.trim("[]"), ','))
      type->strideTexts->push_back(text.str());
  } else {
    type->strides.emplace();
    for (StringRef text : llvm::split(layout.trim("[]()"), ',')) {
      int64_t stride;
      if (text.trim().getAsInteger(10, stride))
        refuseAt(type->loc,
                 "--layout {0}: expected strides such as '1,3', "
                 "'channels_last' or 'contiguous'",
                 option);
      type->strides->push_back(stride);
    }
  }
}

} // namespace thunderc::importer
