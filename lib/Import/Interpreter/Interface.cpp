//===- Interface.cpp - Arguments that nest parameters ---------------------===//

#include "Interpreter/Interface.h"

#include "Values/Constants.h"

namespace thunderc::importer {
using syntax::Node;

namespace {

class InterfaceDeclarer {
public:
  InterfaceDeclarer(ArrayRef<syntax::Binding> parameters, Boundary &boundary,
                    Journal &journal)
      : parameters(parameters), boundary(boundary), journal(journal),
        values(parameters.size()) {
    journal.forComputation.resize(parameters.size());
  }

  SmallVector<Object, 2> run(const syntax::Interface &interface) {
    for (auto [index, parameter] : llvm::enumerate(parameters))
      if (!unclaimed.try_emplace(parameter.name, index).second)
        refuseAt(parameter.loc, "two parameters are named '{0}'",
                 parameter.name);
    indices = unclaimed;
    claim(interface.arguments);
    claim(interface.keywords);

    std::vector<Node> all;
    for (const syntax::Binding &parameter : parameters)
      if (unclaimed.contains(parameter.name))
        all.push_back({.kind = Node::Kind::Name,
                       .loc = parameter.loc,
                       .name = parameter.name,
                       .key = parameter.name});
    llvm::append_range(all, interface.arguments.items);
    bool hasKeywords = !interface.keywords.items.empty();
    Tree &arguments = boundary.arguments();
    arguments.kind = Tree::Kind::Tuple;
    arguments.items.resize(all.size() + hasKeywords);
    for (auto [index, node, tree] : llvm::enumerate(
             all,
             llvm::MutableArrayRef(arguments.items).take_front(all.size()))) {
      declare(node, tree, llvm::formatv("args[{0}]", index));
      tree.name = node.key;
    }
    if (hasKeywords) {
      Tree &keywords = arguments.items.back();
      declare(interface.keywords, keywords, keywords.name = "kwargs");
      keywords.traits = Tree::Keywords;
    }
    return std::move(values);
  }

private:
  void claim(const Node &node) {
    if (node.kind == Node::Kind::Literal || node.kind == Node::Kind::Call)
      refuseAt(node.loc, "expected a parameter's name, or a collection");
    if (node.kind == Node::Kind::Name && !unclaimed.erase(node.name))
      refuseAt(node.loc, "'{0}' is no parameter, or is passed twice",
               node.name);
    for (const Node &item : node.items)
      claim(item);
  }

  void declare(const Node &node, Tree &tree, const std::string &path) {
    journal.places[path] = node.loc;
    if (node.kind == Node::Kind::Name) {
      size_t index = indices.at(node.name);
      values[index] = boundary.argument(parameters[index], tree);
      journal.forComputation[index] = path;
      return;
    }
    bool isDict = node.kind == Node::Kind::Dict;
    tree.kind = isDict                          ? Tree::Kind::Dict
                : node.kind == Node::Kind::List ? Tree::Kind::List
                                                : Tree::Kind::Tuple;
    tree.items.resize(node.items.size());
    for (auto [index, item, branch] : llvm::enumerate(node.items, tree.items)) {
      declare(item, branch,
              path + "[" + (isDict ? quoted(item.key) : std::to_string(index)) +
                  "]");
      if (isDict)
        branch.name = item.key;
    }
  }

  ArrayRef<syntax::Binding> parameters;
  Boundary &boundary;
  Journal &journal;
  SmallVector<Object, 2> values;
  llvm::StringMap<size_t> indices, unclaimed;
};

} // namespace

SmallVector<Object, 2> declareInterface(const syntax::Program &program,
                                        Boundary &boundary, Journal &journal) {
  return InterfaceDeclarer(program.computation.parameters, boundary, journal)
      .run(*program.interface);
}

} // namespace thunderc::importer
