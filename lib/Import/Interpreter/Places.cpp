//===- Places.cpp - What a prologue reaches and checks --------------------===//

#include "Interpreter/Places.h"

#include "Interpreter/Interpreter.h"
#include "Values/Constants.h"
#include "thunderc/Prims/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace thunderc::importer {
using syntax::Node;
using TypeKind = syntax::Type::Kind;

bool Place::isTensor() const {
  return binding.type.kind == TypeKind::Tensor ||
         binding.type.kind == TypeKind::SymbolicTensor;
}

Place *Place::ownerOfSize() const {
  const auto *dim = std::get_if<int64_t>(&step);
  Place *owner = parent ? parent->parent : nullptr;
  if (!dim || !owner || !owner->isTensor() || !parent->path.ends_with(".shape"))
    return nullptr;
  const syntax::Type &type = owner->binding.type;
  return size_t(*dim) < std::max(type.sizes.size(), type.sizeTexts.size())
             ? owner
             : nullptr;
}

bool Place::isLeaf() const {
  if (ownerOfSize() && (!constant || ownerOfSize()->binding.type.kind ==
                                         TypeKind::SymbolicTensor))
    return false;
  bool isNumber = binding.type.kind == TypeKind::Number ||
                  binding.type.kind == TypeKind::Constant;
  return checkedAt.isValid() || (isPassed && (isTensor() || isNumber));
}

static std::string spelling(const Place::Step &step) {
  if (const auto *index = std::get_if<int64_t>(&step))
    return llvm::formatv("[{0}]", *index);
  if (const auto *key = std::get_if<std::string>(&step))
    return "[" + quoted(*key) + "]";
  const std::string &name = std::get<Place::Attribute>(step).name;
  bool isPlain = !name.empty() && llvm::all_of(name, [](char c) {
    return llvm::isAlnum(c) || c == '_';
  });
  return "." + (isPlain ? name : quoted(name));
}

template <typename T>
static const T &literal(const Node &node, StringRef description) {
  if (const T *value = std::get_if<T>(&node.literal))
    return *value;
  refuseAt(node.loc, "expected {0}", description);
}

[[noreturn]] static void collide(llvm::SMLoc loc, const llvm::Twine &message,
                                 llvm::SMLoc otherLoc,
                                 const llvm::Twine &otherMessage) {
  throw Conflict{{message.str(), loc}, {otherMessage.str(), otherLoc}};
}

namespace {

class PrologueReader {
public:
  Places read(const syntax::Graph &prologue) {
    if (prologue.parameters.size() != 2)
      refuseAt(prologue.loc, "a prologue takes *args and **kwargs");
    define(prologue.parameters[0], *(places.args = &root("args")));
    define(prologue.parameters[1], *(places.kwargs = &root("kwargs")));
    for (const syntax::Statement &statement : prologue.body)
      read(statement);

    ArrayRef<Node> lists = prologue.result.items;
    auto isList = [](const Node &node) {
      return node.kind == Node::Kind::Tuple || node.kind == Node::Kind::List;
    };
    if (!isList(prologue.result) || lists.size() != 2 ||
        !llvm::all_of(lists, isList))
      refuseAt(prologue.result.loc,
               "a prologue returns two tuples: the computation's arguments, "
               "and the epilogue's");
    pass(lists[0], places.forComputation);
    pass(lists[1], places.forEpilogue);
    return std::move(places);
  }

private:
  Place &root(StringRef path) {
    return places.all.emplace_back(Place{.path = path.str()});
  }

  Place &follow(Place &from, const Place::Step &step, llvm::SMLoc loc) {
    if (!std::holds_alternative<Place::Attribute>(step))
      open(from, loc);
    unsigned depth = 0;
    for (const Place *above = &from; above; above = above->parent)
      if (++depth > maxNesting)
        refuseAt(loc, "this value is nested more than {0} deep", maxNesting);
    std::string path = from.path + spelling(step);
    Place *&place = byPath[path];
    if (!place) {
      place = &places.all.emplace_back(
          Place{.path = path, .parent = &from, .step = step});
      place->binding.loc = loc;
      from.children.push_back(place);
    }
    return *place;
  }

  /// `fields` is `a.b.c`, or empty.
  Place &attributes(Place &from, StringRef fields, llvm::SMLoc loc) {
    Place *place = &from;
    if (!fields.empty())
      for (StringRef field : llvm::split(fields, '.'))
        place = &follow(*place, Place::Attribute{field.str()}, loc);
    return *place;
  }

  Place &named(StringRef name, llvm::SMLoc loc) {
    auto [first, fields] = name.split('.');
    auto found = names.find(first);
    if (found == names.end())
      refuseAt(loc, "the name '{0}' is not defined", first);
    found->second.place->name = first;
    return attributes(*found->second.place, fields, loc);
  }

  Place &reach(const Node &node) {
    if (node.kind == Node::Kind::Name)
      return named(node.name, node.loc);
    StringRef callee = node.name;
    ArrayRef<Node> operands = node.items;
    auto [owner, method] = callee.rsplit('.');
    if (callee == "operator.getitem" && operands.size() == 2) {
      const Node::Literal &key = operands[1].literal;
      const auto *index = std::get_if<int64_t>(&key);
      Place::Step step;
      if (index)
        step = *index;
      else
        step = literal<std::string>(operands[1], "an int or a string");
      if (operands[0].name == "globals" &&
          key == Node::Literal("__function_obj"))
        return *(function = function ? function : &root("fn"));
      return follow(reach(operands[0]), step, operands[0].loc);
    }
    if (callee == "thunder._get_cache_info")
      return cacheInfo;
    // Thunder wraps a module in one that passes on all that a prologue asks.
    if (method == "get_thunder_module" && operands.size() == 1)
      return reach(operands[0]);
    if (callee == "getattr" && operands.size() == 2)
      return follow(
          reach(operands[0]),
          Place::Attribute{literal<std::string>(operands[1], "a name")},
          node.loc);
    if (operands.size() == 1 &&
        llvm::is_contained({"get_parameter", "get_buffer", "get_submodule"},
                           method))
      return attributes(named(owner, node.loc),
                        literal<std::string>(operands[0], "a name"), node.loc);
    if (operands.size() == 1 && (callee == "prims.shape" || callee == "shape"))
      return attributes(reach(operands[0]), "shape", node.loc);
    if (node.kind == Node::Kind::Call)
      refuseAt(node.loc, "unsupported operation '{0}' in a prologue", callee);
    refuseAt(node.loc, "expected an argument, or a part of one");
  }

  void define(const syntax::Binding &binding, Place &place) {
    if (binding.name == "_")
      return;
    auto earlier = names.try_emplace(binding.name, &place, binding.loc).first;
    const Place &other = *earlier->second.place;
    if (&other != &place)
      collide(binding.loc,
              "the name '" + binding.name +
                  "' stands for two values: " + place.path + " here, and " +
                  other.path + " where it was first unpacked",
              earlier->second.loc,
              "'" + binding.name + "' is first defined here");
    if (place.binding.type.kind == TypeKind::Unknown)
      place.binding = binding;
  }

  /// One value cannot be both a collection and what a check calls for.
  static void requireOneUse(const Place &place, bool checkIsLast) {
    if (!place.openedAt.isValid() || !place.checkedAt.isValid())
      return;
    std::string checked = "checked as " + (!place.constant ? "a tensor"
                                           : place.constant->getIf<Slice>()
                                               ? "a slice"
                                               : place.constant->describe());
    std::string opened = "indexed as a collection";
    std::string name =
        "'" + (place.name.empty() ? place.path : place.name) + "'";
    collide(checkIsLast ? place.checkedAt : place.openedAt,
            name + " is " + (checkIsLast ? checked : opened) +
                ", but is also " + (checkIsLast ? opened : checked) +
                "; one name stands for two values",
            checkIsLast ? place.openedAt : place.checkedAt,
            name + " is " + (checkIsLast ? opened : checked) + " here");
  }

  static void open(Place &place, llvm::SMLoc loc) {
    if (!place.openedAt.isValid())
      place.openedAt = loc;
    requireOneUse(place, /*checkIsLast=*/false);
  }

  void read(const syntax::Statement &statement) {
    const Node &value = statement.value;
    StringRef callee = value.name;
    callee.consume_front("prims.");
    if (value.kind == Node::Kind::Call && callee.consume_front("check_"))
      return check(callee, value);
    Place &place = reach(value);
    for (auto [index, target] : llvm::enumerate(statement.targets))
      define(target, statement.unpacks
                         ? follow(place, int64_t(index), value.loc)
                         : place);
  }

  void check(StringRef what, const Node &call) {
    ArrayRef<Node> operands = call.items;
    bool isTensor =
        what == "tensor_shape_and_metadata" || what == "tensor_metadata";
    bool isUnary = what == "none" || what == "empty";
    if (!isTensor && !isUnary &&
        !llvm::is_contained({"len", "number_type_and_value", "string_value",
                             "slice_value", "literal_like"},
                            what))
      refuseAt(call.loc, "unsupported operation '{0}' in a prologue",
               call.name);
    if (size_t count = isTensor ? 5 : isUnary ? 1 : 2; operands.size() != count)
      refuseAt(call.loc, "{0} takes {1} arguments, but {2} were given",
               call.name, count, operands.size());

    Place &place = reach(operands[0]);
    if (place.parent == &cacheInfo) {
      if (StringRef(place.path).contains("alias_tensor_indices") &&
          operands.back().literal != Node::Literal(""))
        places.aliasedAt = call.loc;
    } else if (what == "len" || what == "empty") {
      checkLength(place, isUnary ? 0 : literal<int64_t>(operands[1], "an int"),
                  operands[0].loc);
    } else {
      Place before = {.binding = place.binding,
                      .constant = place.constant,
                      .requiresGrad = place.requiresGrad,
                      .checkedAt = place.checkedAt};
      if (isTensor)
        checkTensor(place, operands);
      else
        place.constant = isUnary ? Object() : constant(operands[1]);
      if (Place *owner = place.ownerOfSize(); owner && !isUnary)
        fixSize(*owner, std::get<int64_t>(place.step), operands[1]);
      place.checkedAt = operands[0].loc;
      requireOneUse(place, /*checkIsLast=*/true);
      if (before.checkedAt.isValid() &&
          expectation(before) != expectation(place))
        collide(place.checkedAt,
                place.path + " is checked twice, for different values",
                before.checkedAt, "the first check is here");
    }
  }

  static void checkLength(Place &place, int64_t length, llvm::SMLoc loc) {
    if (length < 0 || length > limits::items)
      refuseAt(loc, "a length must be from 0 to {0}", limits::items);
    if (place.length.value_or(length) != length)
      collide(loc, place.path + " is checked twice, for different lengths",
              place.openedAt, "it is first used here");
    open(place, loc);
    place.length = length;
  }

  static void fixSize(Place &tensor, size_t dim, const Node &size) {
    std::vector<std::string> &texts = tensor.binding.type.sizeTexts;
    if (dim < texts.size())
      texts[dim] = std::to_string(literal<int64_t>(size, "a size"));
  }

  /// The device is left out: the target is chosen when compiling.
  static void checkTensor(Place &place, ArrayRef<Node> operands) {
    syntax::Type &type = place.binding.type;
    place.constant.reset();
    place.requiresGrad = literal<bool>(operands[4], "True or False");
    if (type.kind == TypeKind::SymbolicTensor) {
      for (auto [dim, size] : llvm::enumerate(operands[1].items))
        if (size.kind == Node::Kind::Literal)
          fixSize(place, dim, size);
      return;
    }
    Object dtype = evaluateConstant(operands[3]);
    if (!dtype.getIf<DType>())
      refuseAt(operands[3].loc, "unsupported dtype {0}", dtype.describe());
    type = {.kind = TypeKind::Tensor,
            .loc = operands[1].loc,
            .dtype = dtype.as<DType>()};
    if (operands[1].kind != Node::Kind::Tuple &&
        operands[1].kind != Node::Kind::List)
      refuseAt(operands[1].loc, "expected a shape");
    for (const Node &size : operands[1].items)
      type.sizes.push_back(literal<int64_t>(size, "a size"));
  }

  /// A device or a dtype is compared by its name.
  static Object constant(const Node &node) {
    if (StringRef(node.name).ends_with_insensitive("device") &&
        node.items.size() == 1)
      return literal<std::string>(node.items[0], "a device's name");
    Object value = evaluateConstant(node);
    if (const auto *dtype = value.getIf<DType>())
      return llvm::formatv("{0}", *dtype).str();
    if (!constantTree(value))
      refuseAt(node.loc, "a guard cannot compare with {0}", value.describe());
    return value;
  }

  static std::string expectation(const Place &place) {
    if (place.constant)
      return describeConstant(*constantTree(*place.constant));
    return llvm::formatv("{0}{1} {2}", place.binding.type.dtype,
                         place.binding.type.sizes, place.requiresGrad == true);
  }

  void pass(const Node &list, std::vector<Place *> &passed) {
    for (const Node &item : list.items)
      passed.emplace_back(&reach(item))->isPassed = true;
  }

  struct Definition {
    Place *place;
    llvm::SMLoc loc;
  };

  Places places;
  Place *function = nullptr;
  /// Global state, which no argument stands for.
  Place &cacheInfo = root("cache_info");
  llvm::StringMap<Place *> byPath;
  llvm::StringMap<Definition> names;
};

} // namespace

Places readPrologue(const syntax::Graph &prologue) {
  return PrologueReader().read(prologue);
}

} // namespace thunderc::importer
