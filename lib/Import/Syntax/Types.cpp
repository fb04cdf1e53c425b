//===- Types.cpp - Parsing annotations ------------------------------------===//
//
// Thunder prints `cpu f32[3, 4]`, `int 3` and `float ?`; FX prints
// `f32[3, 4][4, 1]cpu` and `Sym(u0)`; thunderc.save adds `Const('mean')`.
//
//===----------------------------------------------------------------------===//

#include "Refusal.h"
#include "Syntax/Syntax.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace thunderc::importer::syntax {

/// Consumes `[3, Max(1, s0)]`.
static std::vector<std::string> consumeList(StringRef &text, SMLoc loc) {
  std::vector<std::string> list;
  for (bool isLast = false; !isLast;) {
    text = text.drop_front();
    int open = 0;
    StringRef entry = text.take_until([&](char c) {
      open += (c == '[' || c == '(') - (c == ']' || c == ')');
      return open < 0 || (open == 0 && c == ',');
    });
    text = text.drop_front(entry.size());
    isLast = text.consume_front("]");
    if (!isLast && !text.starts_with(","))
      refuseAt(loc, "this type lacks a closing ']'");
    // Thunder's form of a symbol.
    entry = entry.trim();
    if (entry.consume_front("[IntegerProxy name="))
      entry = entry.split(',').first;
    if (!entry.empty() || !isLast || !list.empty())
      list.push_back(entry.str());
  }
  return list;
}

void Type::readTexts() {
  auto read = [&](ArrayRef<std::string> texts, Exprs &list) {
    for (StringRef text : texts) {
      int64_t value = 0;
      if (llvm::any_of(text, llvm::isAlpha))
        kind = Kind::SymbolicTensor;
      else if (text.getAsInteger(10, value))
        refuseAt(loc, "'{0}' is not a size or a stride", text);
      list.push_back(value);
    }
  };
  kind = Kind::Tensor;
  read(sizeTexts, sizes);
  if (strideTexts)
    read(*strideTexts, strides.emplace());
  if (kind == Kind::SymbolicTensor)
    sizes.clear(), strides.reset();
  else
    sizeTexts.clear(), strideTexts.reset();
}

static Type tensorType(StringRef text, SMLoc loc) {
  StringRef prefix = text.take_until([](char c) { return c == '['; });
  text = text.drop_front(prefix.size());
  // What comes before the dtype, or after the strides, is the device.
  StringRef name = prefix.substr(prefix.rfind(' ') + 1);
  std::string spelling = name.str();
  if (name.consume_front("ui"))
    spelling = ("u" + name).str();
  else if (name.consume_front("f8_"))
    spelling = ("f8" + name).str();
  std::optional<DType> dtype =
      spelling == "b8" ? DType::Bool : parseDType(spelling);
  if (!dtype)
    refuseAt(loc, "unsupported dtype '{0}'", spelling);

  Type type{.loc = loc, .dtype = *dtype, .sizeTexts = consumeList(text, loc)};
  if (text.starts_with("["))
    type.strideTexts = consumeList(text, loc);
  type.readTexts();
  return type;
}

/// Leaves out what is between the brackets of the calls that `hides` picks.
static std::string withoutOperands(StringRef text,
                                   function_ref<bool(StringRef before)> hides) {
  std::string rest;
  int open = 0;
  for (char c : text)
    if (open > 0 || (c == '(' && hides(rest)))
      open += (c == '(') - (c == ')');
    else
      rest += c;
  return rest;
}

/// FX does not say what kind of number `Sym(...)` is, but SymPy's text does.
static Type symbolicType(StringRef text, SMLoc loc) {
  std::string outer = withoutOperands(text, [](StringRef) { return true; });
  if (StringRef(outer).find_first_of("<>&|~") != StringRef::npos ||
      llvm::is_contained({"Eq", "Ne", "True", "False"}, outer))
    return {.kind = Type::Kind::Number, .loc = loc, .dtype = DType::Bool};
  std::string unrounded = withoutOperands(
      text, [](StringRef before) { return before.ends_with("ToInt"); });
  if (llvm::any_of(
          ArrayRef<StringRef>{"Float", "TrueDiv", "zf", "zuf", "."},
          [&](StringRef word) { return StringRef(unrounded).contains(word); }))
    return {.kind = Type::Kind::Number, .loc = loc, .dtype = DType::F64};
  return {.kind = Type::Kind::SymbolicInt,
          .loc = loc,
          .dtype = DType::I64,
          .sizeTexts = {text.str()}};
}

static Type numberType(DType dtype, StringRef value, SMLoc loc) {
  Type type{.kind = Type::Kind::Constant, .loc = loc, .dtype = dtype};
  int64_t integer;
  double real;
  if (dtype == DType::Bool && (value == "True" || value == "False"))
    type.constant = value == "True";
  else if (dtype == DType::I64 && !value.getAsInteger(10, integer))
    type.constant = integer;
  else if (dtype == DType::F64 && !value.empty() && llvm::to_float(value, real))
    type.constant = real;
  else
    type.kind = Type::Kind::Number;
  return type;
}

static Type constantType(StringRef text, SMLoc loc) {
  Type type = numberType(DType::F64, text, loc);
  // Only `inf` and `nan` are floats but no literals.
  if (text.ends_with("inf") || text == "nan")
    if (type.kind == Type::Kind::Constant)
      return type;
  try {
    Node value = parseExpression(text);
    require(value.kind == Node::Kind::Literal, "");
    return {
        .kind = Type::Kind::Constant, .loc = loc, .constant = value.literal};
  } catch (const Refusal &) {
    refuseAt(loc, "expected None, a bool, a string or a number of 64 bits in "
                  "'Const(...)'");
  }
}

Type parseType(StringRef text, SMLoc loc) {
  text = text.trim();
  auto [first, rest] = text.split(' ');
  if (auto dtype = llvm::StringSwitch<std::optional<DType>>(first)
                       .Case("bool", DType::Bool)
                       .Case("int", DType::I64)
                       .Case("float", DType::F64)
                       .Default(std::nullopt))
    return numberType(*dtype, rest, loc);
  if (text == "Collection")
    return {.kind = Type::Kind::Collection, .loc = loc};
  if (StringRef inner = text;
      inner.consume_front("Sym(") && inner.consume_back(")"))
    return symbolicType(inner, loc);
  if (StringRef inner = text;
      inner.consume_front("Const(") && inner.consume_back(")"))
    return constantType(inner, loc);
  if (text.contains('[') && !text.starts_with("Sym"))
    return tensorType(text, loc);
  return {.loc = loc};
}

} // namespace thunderc::importer::syntax
