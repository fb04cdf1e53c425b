//===- Types.cpp - Parsing annotations ------------------------------------===//
//
// Thunder prints `cpu f32[3, 4]`, `int 3` and `float ?`; FX prints
// `f32[3, 4][4, 1]cpu` and `Sym(u0)`.
//
//===----------------------------------------------------------------------===//

#include "Refusal.h"
#include "Syntax/Syntax.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

namespace thunderc::importer::syntax {

/// Consumes `[3, 4]`. Gives nothing if an entry is symbolic.
static std::optional<Exprs> consumeList(StringRef &text, SMLoc loc) {
  size_t end = 0;
  for (unsigned open = 1; open > 0;) {
    end = text.find_first_of("[]", end + 1);
    if (end == StringRef::npos)
      refuseAt(loc, "this type lacks a closing ']'");
    open += text[end] == '[' ? 1 : -1;
  }
  StringRef entries = text.slice(1, end).trim();
  text = text.drop_front(end + 1);
  if (llvm::any_of(entries, llvm::isAlpha))
    return std::nullopt;
  Exprs list;
  if (entries.empty())
    return list;
  for (StringRef entry : llvm::split(entries, ',')) {
    int64_t value;
    if (entry.trim().getAsInteger(10, value))
      refuseAt(loc, "'{0}' is not a size or a stride", entry.trim());
    list.push_back(value);
  }
  return list;
}

static Type tensorType(StringRef text, SMLoc loc) {
  StringRef prefix = text.take_until([](char c) { return c == '['; });
  text = text.drop_front(prefix.size());
  // What comes before the dtype, or after the strides, is the device.
  StringRef name = prefix.substr(prefix.rfind(' ') + 1);
  std::string spelling = name.str();
  if (name.consume_front("ui"))
    spelling = ("u" + name).str();
  std::optional<DType> dtype =
      spelling == "b8" ? DType::Bool : parseDType(spelling);
  if (!dtype)
    refuseAt(loc, "unsupported dtype '{0}'", spelling);

  Type type{.kind = Type::Kind::SymbolicTensor, .loc = loc, .dtype = *dtype};
  std::optional<Exprs> sizes = consumeList(text, loc);
  if (!sizes || (text.starts_with("[") &&
                 !(type.strides = consumeList(text, loc)).has_value()))
    return type;
  type.kind = Type::Kind::Tensor;
  type.sizes = std::move(*sizes);
  return type;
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
  if (text.contains('[') && !text.starts_with("Sym"))
    return tensorType(text, loc);
  return {.loc = loc};
}

} // namespace thunderc::importer::syntax
