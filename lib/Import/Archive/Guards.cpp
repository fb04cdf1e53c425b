//===- Guards.cpp - The conditions under which it was traced --------------===//

#include "Archive/Guards.h"

#include "Archive/Schema.h"
#include "Syntax/Lexer.h"

namespace thunderc::importer::archive {
using namespace syntax;

namespace {

Node call(SMLoc loc, StringRef callee, std::vector<Node> operands) {
  return {.kind = Node::Kind::Call,
          .loc = loc,
          .name = callee.str(),
          .items = std::move(operands)};
}

bool isStep(const Node &node) {
  return node.kind == Node::Kind::Call && node.items.size() == 2 &&
         (node.name == "operator.getitem" || node.name == "getattr");
}

const Node *itemOf(const Node &collection, const Node::Literal &step) {
  ArrayRef<Node> items = collection.items;
  if (const auto *index = std::get_if<int64_t>(&step))
    return collection.kind != Node::Kind::Dict && size_t(*index) < items.size()
               ? &items[*index]
               : nullptr;
  const Node *item = llvm::find_if(
      items, [&](const Node &each) { return step == Node::Literal(each.key); });
  return item == items.end() ? nullptr : item;
}

/// The compiler itself works out whether a program depends on layouts.
bool isAboutLayouts(const Node &node) {
  return (node.name == "getattr" && isStep(node) &&
          (node.items[1].literal == Node::Literal("stride") ||
           node.items[1].literal == Node::Literal("storage_offset"))) ||
         (node.kind == Node::Kind::Call &&
          StringRef(node.name).contains_insensitive("overlapping")) ||
         llvm::any_of(node.items, isAboutLayouts);
}

class GuardReader {
public:
  GuardReader(const Interface &interface, ArrayRef<Node> flat)
      : interface(interface),
        flat{.kind = Node::Kind::Tuple, .items = flat.vec()} {}

  /// Nothing if it speaks of something that is no argument.
  std::optional<Node> rewrite(const Node &node) const {
    if (isStep(node))
      return source(node);
    Node result = call(node.loc, node.name, {});
    result.kind = node.kind;
    result.literal = node.literal;
    StringRef callee = node.name;
    bool takesTwo = callee.ends_with("min") || callee.ends_with("max");
    for (const Node &item : node.items) {
      std::optional<Node> operand = rewrite(item);
      if (!operand || node.items.size() > maxNesting)
        return std::nullopt;
      if (takesTwo && result.items.size() == 2)
        result.items = {call(node.loc, callee, std::move(result.items))};
      result.items.push_back(std::move(*operand));
    }
    return result;
  }

private:
  /// An int, or a size of a tensor.
  std::optional<Node> source(const Node &node) const {
    const Node &owner = node.items[0];
    bool isSize = isStep(owner) && owner.name == "getattr" &&
                  owner.items[1].literal == Node::Literal("size");
    const Node *leaf = follow(isSize ? owner.items[0] : node);
    if (!leaf || leaf->kind != Node::Kind::Name)
      return std::nullopt;
    Node name{.kind = Node::Kind::Name, .loc = node.loc, .name = leaf->name};
    return isSize ? call(node.loc, "torch.ops.aten.sym_size.int",
                         {name,
                          {.loc = node.loc, .literal = node.items[1].literal}})
                  : name;
  }

  const Node *argument(const Node::Literal &name) const {
    const Node *found = itemOf(interface.arguments, name);
    return found ? found : itemOf(interface.keywords, name);
  }

  /// The part of the interface that a path from `L` leads to.
  const Node *follow(const Node &path) const {
    if (!isStep(path))
      return nullptr;
    const Node &owner = path.items[0];
    const Node::Literal &step = path.items[1].literal;
    if (owner.name == "L")
      return argument(step);
    if (const Node *collection = follow(owner))
      return itemOf(*collection, step);
    const auto *group = isStep(owner) && owner.items[0].name == "L"
                            ? literalIf<std::string>(owner.items[1])
                            : nullptr;
    if (!group)
      return nullptr;
    // A strict export numbers the leaves, and the items of `*args` are named
    // `args_0` and so on.
    if (*group == "flat_args")
      return itemOf(flat, step);
    if (const auto *index = std::get_if<int64_t>(&step))
      return argument(*group + "_" + std::to_string(*index));
    return itemOf(interface.keywords, step);
  }

  const Interface &interface;
  Node flat;
};

} // namespace

std::vector<Statement> readGuards(const Node &codes, const Interface &interface,
                                  ArrayRef<Node> flat) {
  GuardReader reader(interface, flat);
  std::vector<Statement> guards;
  for (const Node &code : array(codes)) {
    Node parsed = parseInside(code, parseCondition);
    if (isAboutLayouts(parsed))
      continue;
    std::optional<Node> condition = reader.rewrite(parsed);
    require(condition.has_value(),
            "cannot tell which argument the export's guard {0} is about",
            textOf(code));
    Node message{.loc = code.loc,
                 .literal =
                     "the program was exported for sizes with " + textOf(code)};
    guards.push_back(
        {.value = call(code.loc, "thunderc.guard", {*condition, message})});
  }
  return guards;
}

} // namespace thunderc::importer::archive
