//===- Pytrees.cpp - How inputs and results are nested --------------------===//

#include "Archive/Pytrees.h"

#include "Archive/Schema.h"

#include "llvm/ADT/StringSet.h"

namespace thunderc::importer::archive {
using namespace syntax;

/// The names that a collection's context lists for its items, if it does.
static std::optional<std::vector<Node>> keysIn(const Node &context) {
  if (const auto *text = literalIf<std::string>(context))
    return text->starts_with('[')
               ? keysIn(parseInside(context, parseJsonDocument))
               : std::nullopt;
  if (context.kind == Node::Kind::Dict) {
    const Node *ofDefaultDict = find(context, "dict_context");
    return ofDefaultDict ? keysIn(*ofDefaultDict) : std::nullopt;
  }
  if (context.kind != Node::Kind::List)
    return std::nullopt;
  // A dataclass lists the fields that have values, and then those that do not.
  if (context.items.size() == 2 && context.items[0].kind == Node::Kind::List)
    return keysIn(context.items[0]);
  if (!llvm::all_of(context.items, literalIf<std::string>))
    return std::nullopt;
  return context.items;
}

static void nameItems(Node &collection, ArrayRef<Node> keys) {
  llvm::StringSet<> seen;
  for (auto [item, key] : llvm::zip(collection.items, keys))
    if (!seen.insert(item.key = textOf(key)).second)
      refuseAt(key.loc, "the key '{0}' is repeated", item.key);
}

static Node nest(const Node &spec, ArrayRef<Node> &leaves,
                 const Node *namedTuples, unsigned depth) {
  const Node *typeName = optional(spec, "type");
  if (!typeName) {
    if (leaves.empty())
      refuseAt(spec.loc, "this structure has more leaves than the graph");
    return leaves.consume_front();
  }
  require(depth < maxNesting / 2,
          "the inputs or results are nested more than {0} deep",
          maxNesting / 2);
  StringRef type = textOf(*typeName);
  Node node{.kind = type.ends_with("list") || type.ends_with("deque")
                        ? Node::Kind::List
                        : Node::Kind::Tuple,
            .loc = spec.loc};
  for (const Node &child : array(get(spec, "children_spec")))
    node.items.push_back(nest(child, leaves, namedTuples, depth + 1));

  const Node &context = get(spec, "context");
  if (type == "collections.namedtuple") {
    if (const Node *fields =
            namedTuples ? find(*namedTuples, textOf(context)) : nullptr)
      nameItems(node, array(get(*fields, "field_names")));
  } else if (auto keys = keysIn(context);
             keys && keys->size() == node.items.size()) {
    node.kind = Node::Kind::Dict;
    nameItems(node, *keys);
  } else {
    require(!type.ends_with_insensitive("dict"),
            "a dict among the inputs or results has a key that is not a "
            "string; use strings, or a list");
  }
  return node;
}

Node unflatten(const Node &spec, ArrayRef<Node> leaves,
               const Node *namedTuples) {
  constexpr int64_t knownVersion = 1;
  Node parsed = parseInside(spec, parseJsonDocument);
  if (array(parsed).size() != 2 || integerOf(parsed.items[0]) != knownVersion)
    refuseAt(spec.loc, "expected a structure of version {0}", knownVersion);
  Node tree = nest(parsed.items[1], leaves, namedTuples, 0);
  if (!leaves.empty())
    refuseAt(spec.loc, "this structure has fewer leaves than the graph");
  return tree;
}

} // namespace thunderc::importer::archive
