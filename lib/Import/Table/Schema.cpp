//===- Schema.cpp - Binding arguments to parameters -----------------------===//

#include "Table/Schema.h"

#include "llvm/ADT/StringSwitch.h"

namespace thunderc::importer {

/// Consumes up to a comma or a closing parenthesis that no bracket encloses.
static StringRef consumeParameter(StringRef &text) {
  int open = 0;
  StringRef parameter = text.take_until([&](char c) {
    open += (c == '(' || c == '[') - (c == ')' || c == ']');
    return open < 0 || (open == 0 && c == ',');
  });
  text = text.drop_front(parameter.size());
  text.consume_front(",");
  return parameter.trim();
}

static Object defaultValue(const syntax::Node &node) {
  if (node.kind == syntax::Node::Kind::Literal)
    return fromLiteral(node.literal);
  if (node.kind == syntax::Node::Kind::Name)
    return node.name == "Mean" ? Object(1)
                               : builtinConstant("torch." + node.name)
                                     .value_or(Symbol{node.name});
  return llvm::map_to_vector<2>(node.items, defaultValue);
}

static Parameter parseParameter(StringRef text) {
  using Type = Parameter::Type;
  Parameter result;
  result.isVariadic = text.consume_front("*");
  auto [declaration, initializer] = text.split('=');
  std::tie(result.spelling, result.name) = declaration.rsplit(' ');
  if (!initializer.empty())
    result.defaultValue = defaultValue(syntax::parseExpression(initializer));

  StringRef type = result.spelling;
  result.isOptional = type.consume_back("?");
  result.isList = result.isVariadic || type.ends_with("]");
  if (type.consume_back("]")) {
    auto [item, count] = type.rsplit('[');
    llvm::to_integer(count, result.repeat);
    result.hasOptionalItems = item.ends_with("?");
  }
  result.type = llvm::StringSwitch<Type>(type.take_while(llvm::isAlpha))
                    .Case("Tensor", Type::Tensor)
                    .Case("Scalar", Type::Scalar)
                    .Cases({"int", "SymInt"}, Type::Int)
                    .Case("float", Type::Float)
                    .Case("bool", Type::Bool)
                    .Case("str", Type::String)
                    .Case("ScalarType", Type::DType)
                    .Case("MemoryFormat", Type::MemoryFormat)
                    .Case("Layout", Type::Layout)
                    .Default(Type::Any);
  return result;
}

Schema::Schema(StringRef text) {
  text = text.substr(text.find('(') + 1);
  bool keywordOnly = false;
  for (StringRef item; !(item = consumeParameter(text)).empty();) {
    if (item == "*") {
      keywordOnly = true;
      continue;
    }
    list.push_back(parseParameter(item));
    list.back().isKeywordOnly = keywordOnly;
    numPositional += !keywordOnly;
  }
}

static bool hasType(const Object &value, Parameter::Type type,
                    Leniency leniency) {
  const auto *tensor = value.getIf<Tensor>();
  auto isNumber = [&](int kinds) {
    return tensor && tensor->isNumber() && tensor->is(DTypeKinds(kinds));
  };
  switch (type) {
  case Parameter::Type::Tensor:
    return tensor && (leniency.numbers || !tensor->isNumber());
  case Parameter::Type::Scalar:
    return isNumber(AnyKind);
  case Parameter::Type::Int:
    return isNumber(leniency.numbers ? Bits : Integers);
  case Parameter::Type::Float:
    return isNumber(leniency.numbers ? Ordered : Reals);
  case Parameter::Type::Bool:
    return isNumber(leniency.numbers ? Bits : Bools);
  case Parameter::Type::String:
    return value.getIf<std::string>();
  case Parameter::Type::DType:
    return value.getIf<DType>();
  case Parameter::Type::MemoryFormat:
    return value.getIf<MemoryFormat>();
  case Parameter::Type::Layout:
    return value.getIf<Symbol>() &&
           value.getIf<Symbol>()->name == "torch.strided";
  case Parameter::Type::Any:
    return true;
  }
  llvm_unreachable("every type is handled");
}

/// Says whether `value` suits `parameter`, and makes one int into a list.
static bool fit(Object &value, const Parameter &parameter, Leniency leniency) {
  if (value.isNone() && parameter.isOptional)
    return true;
  if (const auto *text = value.getIf<std::string>();
      text && leniency.pythonSpelling && parameter.name == "reduction" &&
      parameter.type == Parameter::Type::Int)
    value = llvm::StringSwitch<Object>(*text)
                .Case("none", 0)
                .Case("mean", 1)
                .Case("sum", 2)
                .Default(value);
  if (!parameter.isList)
    return hasType(value, parameter.type, leniency);
  if (std::optional<ArrayRef<Object>> items = value.sequence())
    return llvm::all_of(*items, [&](const Object &item) {
      return (item.isNone() && parameter.hasOptionalItems) ||
             hasType(item, parameter.type, leniency);
    });
  unsigned repeat = std::max<unsigned>(
      parameter.repeat, leniency.pythonSpelling && leniency.numbers &&
                            parameter.type == Parameter::Type::Int);
  if (repeat == 0 || !hasType(value, parameter.type, leniency))
    return false;
  value = SmallVector<Object, 4>(repeat, value);
  return true;
}

void Schema::packTrailing(SmallVector<Object, 4> &positional,
                          Leniency leniency) const {
  if (numPositional == 0 || positional.size() + 1 < numPositional)
    return;
  const Parameter &last = list[numPositional - 1];
  ArrayRef<Object> trailing =
      ArrayRef(positional).drop_front(numPositional - 1);
  if (!last.isVariadic && !(leniency.pythonSpelling && last.isList &&
                            numPositional <= 2 && trailing.size() > 1))
    return;
  Object packed = trailing;
  positional.resize(numPositional);
  positional.back() = packed;
}

const Parameter *Schema::find(StringRef keyword, Leniency leniency) const {
  for (const Parameter &parameter : list)
    if (parameter.name == keyword)
      return &parameter;
  StringRef synonym = llvm::StringSwitch<StringRef>(keyword)
                          .Cases({"input", "a"}, "self")
                          .Case("b", "other")
                          .Case("axis", "dim")
                          .Case("keepdims", "keepdim")
                          .Case("shape", "size")
                          .Case("training", "train")
                          .Default({});
  return leniency.pythonSpelling && !synonym.empty() ? find(synonym, {})
                                                     : nullptr;
}

std::optional<SmallVector<Object, 4>> Schema::bind(Arguments arguments,
                                                   Leniency leniency,
                                                   std::string &whyNot) const {
  auto fail = [&](const char *format, const auto &...values) {
    whyNot = llvm::formatv(format, values...);
    return std::nullopt;
  };
  packTrailing(arguments.positional, leniency);
  if (arguments.positional.size() > numPositional)
    return fail("takes {0} positional arguments, but {1} were given",
                numPositional, arguments.positional.size());

  SmallVector<const Object *> given(list.size());
  for (auto [slot, value] : llvm::zip(given, arguments.positional))
    slot = &value;
  for (const auto &[keyword, value] : arguments.keywords) {
    const Parameter *parameter = find(keyword, leniency);
    if (!parameter && leniency.pythonSpelling &&
        (value.isNone() || keyword == "requires_grad"))
      continue;
    if (!parameter)
      return fail("has no parameter named '{0}'", keyword);
    if (std::exchange(given[parameter - list.data()], &value))
      return fail("got two values for '{0}'", keyword);
  }

  SmallVector<Object, 4> bound;
  for (auto [parameter, value] : llvm::zip_equal(list, given)) {
    bool wantsDefault = !value || (leniency.pythonSpelling && value->isNone() &&
                                   !parameter.isOptional);
    if (wantsDefault && parameter.defaultValue) {
      fit(bound.emplace_back(*parameter.defaultValue), parameter, leniency);
      continue;
    }
    if (!value)
      return fail("lacks the argument '{0}'", parameter.name);
    if (!fit(bound.emplace_back(*value), parameter, leniency))
      return fail("expects {0} for '{1}', but got {2}", parameter.spelling,
                  parameter.name, value->describe());
  }
  return bound;
}

} // namespace thunderc::importer
