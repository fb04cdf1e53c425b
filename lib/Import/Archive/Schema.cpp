//===- Schema.cpp - The small records of PyTorch's schema -----------------===//

#include "Archive/Schema.h"

#include "llvm/ADT/StringExtras.h"

namespace thunderc::importer::archive {
using namespace syntax;

const Node &variantOf(const Node &json) {
  if (members(json).size() != 1)
    refuseAt(json.loc, "expected an object with one key");
  return json.items.front();
}

const Node *optional(const Node &json, StringRef key) {
  const Node *field = find(json, key);
  bool isNull = field && field->kind == Node::Kind::Literal &&
                literalIf<std::monostate>(*field);
  return isNull ? nullptr : field;
}

const std::string &textOf(const Node &json) {
  const auto &text = literal<std::string>(json, "a string");
  if (StringRef(text).contains('\0'))
    refuseAt(json.loc, "this string has a null character");
  return text;
}

int64_t integerOf(const Node &json) {
  return literal<int64_t>(json, "an integer");
}

bool flagOf(const Node &json) { return literal<bool>(json, "true or false"); }

static void relocate(Node &node, SMLoc loc) {
  node.loc = loc;
  for (Node &item : node.items)
    relocate(item, loc);
}

Node parseInside(const Node &string, Node (*parse)(StringRef)) {
  try {
    Node node = parse(textOf(string));
    relocate(node, string.loc);
    return node;
  } catch (Refusal &refusal) {
    refusal.loc = string.loc;
    throw;
  }
}

using Enumeration = std::pair<int64_t, llvm::StringLiteral>;

static std::string nameIn(ArrayRef<Enumeration> table, const Node &json) {
  for (auto [number, name] : table)
    if (number == integerOf(json))
      return name.str();
  return "unknown_" + std::to_string(integerOf(json));
}

std::string dtypeName(const Node &json) {
  static constexpr Enumeration table[] = {{1, "uint8"},
                                          {2, "int8"},
                                          {3, "int16"},
                                          {4, "int32"},
                                          {5, "int64"},
                                          {6, "float16"},
                                          {7, "float32"},
                                          {8, "float64"},
                                          {9, "complex32"},
                                          {10, "complex64"},
                                          {11, "complex128"},
                                          {12, "bool"},
                                          {13, "bfloat16"},
                                          {28, "uint16"},
                                          {29, "float8_e4m3fn"},
                                          {30, "float8_e5m2"},
                                          {31, "float8_e4m3fnuz"},
                                          {32, "float8_e5m2fnuz"},
                                          {33, "float8_e8m0fnu"},
                                          {34, "uint32"},
                                          {35, "uint64"}};
  return nameIn(table, json);
}

std::string memoryFormatName(const Node &json) {
  static constexpr Enumeration table[] = {{1, "contiguous_format"},
                                          {2, "channels_last"},
                                          {3, "channels_last_3d"},
                                          {4, "preserve_format"}};
  return nameIn(table, json);
}

std::string layoutName(const Node &json) {
  static constexpr Enumeration table[] = {{1, "sparse_coo"}, {2, "sparse_csr"},
                                          {3, "sparse_csc"}, {4, "sparse_bsr"},
                                          {5, "sparse_bsc"}, {6, "_mkldnn"},
                                          {7, "strided"}};
  return nameIn(table, json);
}

/// From SymPy's `srepr` to its `str`, in which the ranges name their sizes.
static std::string spell(const Node &node) {
  if (const auto *text = literalIf<std::string>(node))
    return *text;
  if (const auto *number = literalIf<int64_t>(node))
    return std::to_string(*number);
  SmallVector<std::string> operands;
  for (const Node &item : node.items)
    if (item.key.empty())
      operands.push_back(node.name == "Mul" && item.name == "Add"
                             ? "(" + spell(item) + ")"
                             : spell(item));
  if (llvm::is_contained({"Symbol", "Integer", "Float"}, node.name))
    return llvm::join(operands, "");
  if (node.name == "Mul")
    return llvm::join(operands, "*");
  if (node.name == "Pow")
    return "PowByNatural(" + llvm::join(operands, ", ") + ")";
  if (node.name != "Add")
    return node.kind == Node::Kind::Name
               ? node.name
               : node.name + "(" + llvm::join(operands, ", ") + ")";
  std::string sum;
  for (StringRef term : operands) {
    if (!sum.empty())
      sum += term.consume_front("-") ? " - " : " + ";
    sum += term;
  }
  return sum;
}

std::string sizeText(const Node &json) {
  const Node &value = variantOf(json);
  if (value.key == "as_int")
    return std::to_string(integerOf(value));
  return spell(parseInside(get(value, "expr_str"), parseExpression));
}

Type tensorType(const Node &json, SMLoc loc) {
  std::string name = dtypeName(get(json, "dtype")),
              layout = layoutName(get(json, "layout"));
  std::optional<DType> dtype = parseDType(name);
  if (!dtype)
    refuseAt(loc, "unsupported dtype '{0}'", name);
  if (layout != "strided")
    refuseAt(loc, "a tensor with the layout '{0}' is not supported", layout);
  Type type{.loc = loc, .dtype = *dtype};
  for (const Node &size : array(get(json, "sizes")))
    type.sizeTexts.push_back(sizeText(size));
  type.strideTexts.emplace();
  for (const Node &stride : array(get(json, "strides")))
    type.strideTexts->push_back(sizeText(stride));
  if (type.strideTexts->size() != type.sizeTexts.size())
    refuseAt(json.loc, "expected as many strides as sizes");
  type.readTexts();
  return type;
}

} // namespace thunderc::importer::archive
