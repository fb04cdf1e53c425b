//===- Guards.cpp - A prologue as part of the signature -------------------===//

#include "Interpreter/Guards.h"

#include "Interpreter/Interpreter.h"
#include "Interpreter/Places.h"
#include "Values/Constants.h"
#include "thunderc/Prims/Limits.h"

namespace thunderc::importer {
namespace {
using TypeKind = syntax::Type::Kind;

class Declarer {
public:
  Declarer(Places &places, Boundary &boundary)
      : places(places), boundary(boundary) {}

  void declare(llvm::SMLoc loc) {
    Place &args = *places.args, &kwargs = *places.kwargs;
    if (!args.length || !kwargs.length)
      refuseAt(loc, "a prologue has to check the lengths of args and kwargs");
    Tree all = collection(args, Tree::Kind::Tuple),
         keywords = collection(kwargs, Tree::Kind::Dict);
    for (const Place &place : places.all) {
      if (!place.parent || values.contains(&place) ||
          !(place.isLeaf() || place.length))
        continue;
      Tree &captured = all.items.emplace_back(describe(place));
      captured.name = place.path;
      captured.traits |= Tree::Captured;
    }
    keywords.name = "kwargs";
    keywords.traits = Tree::Keywords;
    if (!keywords.items.empty())
      all.items.push_back(std::move(keywords));
    all.traits = Tree::Guarded;
    boundary.arguments() = std::move(all);
  }

  Object valueOf(const Place &place) const {
    if (place.isLeaf())
      return values.lookup(&place);
    if (const Place *owner = place.ownerOfSize();
        owner && owner->isLeaf() && !owner->constant)
      return valueOf(*owner).as<Tensor>().size(std::get<int64_t>(place.step));
    return Symbol{place.path + ", whose value the prologue does not check"};
  }

private:
  /// Whether the library would look at anything, given the value.
  static bool matters(const Place *place) {
    return !std::holds_alternative<Place::Attribute>(place->step) &&
           (place->isLeaf() || place->length ||
            llvm::any_of(place->children, matters));
  }

  /// What kind of collection holds it, if any of the C interface's can.
  static Tree::Kind holderOf(const Place &place) {
    if (std::holds_alternative<std::string>(place.step))
      return Tree::Kind::Dict;
    int64_t index = std::get<int64_t>(place.step);
    return index >= 0 && index < limits::items ? Tree::Kind::Tuple
                                               : Tree::Kind::Ignored;
  }

  Tree describe(const Place &place) {
    if (place.isLeaf())
      return leaf(place);
    SmallVector<Tree::Kind> kinds;
    for (const Place *child : llvm::make_filter_range(place.children, matters))
      kinds.push_back(holderOf(*child));
    if (kinds.empty() && place.length)
      kinds.push_back(Tree::Kind::Tuple);
    if (!kinds.empty() && llvm::all_equal(kinds) &&
        kinds[0] != Tree::Kind::Ignored)
      return collection(place, kinds[0]);
    // Its parts become further arguments.
    return {.kind = Tree::Kind::Ignored};
  }

  Tree collection(const Place &place, Tree::Kind kind) {
    const Tree ignored{.kind = Tree::Kind::Ignored};
    values[&place] = {};
    Tree tree{.kind = kind, .traits = uint8_t(place.length ? 0 : Tree::Open)};
    auto children = llvm::filter_to_vector(place.children, matters);
    for (const Place *child : children)
      if (holderOf(*child) != kind)
        refuseAt(child->binding.loc, "there is no {0}", child->path);
    llvm::sort(children, [&](const Place *a, const Place *b) {
      return kind == Tree::Kind::Dict
                 ? a->path < b->path
                 : std::get<int64_t>(a->step) < std::get<int64_t>(b->step);
    });
    for (const Place *child : children) {
      if (kind == Tree::Kind::Tuple)
        tree.items.resize(std::get<int64_t>(child->step), ignored);
      Tree &item = tree.items.emplace_back(describe(*child));
      if (kind == Tree::Kind::Dict)
        item.name = std::get<std::string>(child->step);
      if (std::ssize(tree.items) > place.length.value_or(limits::items))
        refuseAt(child->binding.loc, "there is no {0}: {1} has length {2}",
                 child->path, place.path, place.length.value_or(limits::items));
    }
    tree.items.resize(place.length.value_or(tree.items.size()), ignored);
    return tree;
  }

  Tree leaf(const Place &place) {
    if (place.constant) {
      values[&place] = *place.constant;
      return *constantTree(*place.constant);
    }
    syntax::Binding binding = place.binding;
    // The value in `int 2` is only an example.
    if (binding.type.kind == TypeKind::Constant)
      binding.type.kind = TypeKind::Number;
    Tree tree;
    values[&place] = boundary.argument(binding, tree);
    if (place.requiresGrad)
      tree.traits =
          *place.requiresGrad ? Tree::RequiresGrad : Tree::RequiresNoGrad;
    return tree;
  }

  const Places &places;
  Boundary &boundary;
  /// Of every place that is in the signature.
  llvm::DenseMap<const Place *, Object> values;
};

/// Gives the places what the computation says of its parameters.
void adoptParameters(const syntax::Program &program, Places &places) {
  ArrayRef<syntax::Binding> parameters = program.computation.parameters;
  if (parameters.size() != places.forComputation.size())
    throw Conflict{
        {llvm::formatv(
             "the computation takes {0} arguments, but the prologue passes {1}",
             parameters.size(), places.forComputation.size()),
         program.computation.loc},
        {"the prologue ends here", program.prologue->result.loc}};
  for (auto [parameter, place] :
       llvm::zip_equal(parameters, places.forComputation)) {
    if (places.aliasedAt.isValid() && place->isTensor() &&
        parameter.type.kind == TypeKind::Unknown)
      throw Conflict{
          {"this computation does not read '" + parameter.name +
               "', and may rely on its sharing memory with another argument; "
               "compile the first of Thunder's traces instead",
           parameter.loc},
          {"arguments shared memory when it was traced", places.aliasedAt}};
    if (parameter.type.kind == TypeKind::Constant && !place->constant &&
        !place->isTensor())
      place->constant = fromLiteral(parameter.type.constant);
    if (syntax::Type &type = place->binding.type;
        parameter.type.sizes.size() == type.sizes.size())
      std::tie(type.strides, type.strideTexts) =
          std::tie(parameter.type.strides, parameter.type.strideTexts);
  }
}

/// An executed trace returns more than the function's own outputs.
ArrayRef<Object> outputsOf(const Object &result) {
  ArrayRef<Object> items = result.sequence().value_or(result);
  const auto *dict =
      items.empty() ? nullptr : items.front().getIf<Collection>();
  if (dict)
    for (auto [key, item] : llvm::zip(dict->keys, dict->items))
      if (key == "output")
        return item.sequence().value_or(item);
  return items;
}

Object runEpilogue(const syntax::Graph &epilogue, ArrayRef<Object> arguments) {
  for (const Refusal &refusal : findUnsupported(epilogue, {}))
    refuseAt(refusal.loc,
             "a library cannot make or change Python's objects; without the "
             "epilogue, it returns the computation's results");
  if (epilogue.parameters.size() != arguments.size())
    refuseAt(epilogue.loc,
             "the epilogue takes {0} arguments, but the prologue and the "
             "computation pass {1}",
             epilogue.parameters.size(), arguments.size());
  return runGraph(epilogue, arguments);
}

} // namespace

Object runGuarded(const syntax::Program &program, Boundary &boundary,
                  Journal &journal) {
  Places places = readPrologue(*program.prologue);
  adoptParameters(program, places);
  Declarer declarer(places, boundary);
  declarer.declare(program.prologue->loc);
  for (const Place &place : places.all)
    journal.places[place.path] = place.checkedAt.isValid() ? place.checkedAt
                                 : place.length            ? place.openedAt
                                                           : place.binding.loc;

  auto pass = [&](ArrayRef<Place *> passed, std::vector<std::string> &paths) {
    SmallVector<Object, 2> objects;
    for (const Place *place : passed) {
      objects.push_back(declarer.valueOf(*place));
      paths.push_back(place->path);
    }
    return objects;
  };
  Object result = runGraph(program.computation,
                           pass(places.forComputation, journal.forComputation));
  if (!program.epilogue)
    return result;
  SmallVector<Object, 2> arguments =
      pass(places.forEpilogue, journal.forEpilogue);
  llvm::append_range(arguments, outputsOf(result));
  return runEpilogue(*program.epilogue, arguments);
}

} // namespace thunderc::importer
