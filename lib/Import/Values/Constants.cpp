//===- Constants.cpp - Values that are compiled in ------------------------===//

#include "Values/Constants.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace thunderc::importer {

std::optional<Tree> constantTree(const Object &value) {
  if (value.isNone())
    return Tree();
  if (const auto *text = value.getIf<std::string>())
    return Tree{.constant = *text};
  if (const auto *slice = value.getIf<Slice>()) {
    Tree tree{.kind = Tree::Kind::Slice};
    for (const std::optional<Expr> &part :
         {slice->start, slice->stop, slice->step})
      tree.items.push_back(part ? Tree{.constant = part->constantTerm()}
                                : Tree());
    return tree;
  }
  const auto *tensor = value.getIf<Tensor>();
  std::optional<Number> number =
      tensor && tensor->isNumber() ? tensor->constant() : std::nullopt;
  if (!number)
    return std::nullopt;
  return std::visit(llvm::makeVisitor(
                        [](std::complex<double> z) {
                          return Tree{.kind = Tree::Kind::Complex,
                                      .items = {{.constant = z.real()},
                                                {.constant = z.imag()}}};
                        },
                        [](auto real) { return Tree{.constant = real}; }),
                    *number);
}

std::string quoted(StringRef text) {
  std::string result = "'";
  for (unsigned char c : text) {
    if (c == '\\' || c == '\'')
      result += '\\';
    result += c < ' ' ? "\\x" + llvm::toHex(c) : std::string(1, char(c));
  }
  return result + "'";
}

std::string describeConstant(const Tree::Constant &constant) {
  if (const auto *flag = std::get_if<bool>(&constant))
    return *flag ? "True" : "False";
  if (const auto *integer = std::get_if<int64_t>(&constant))
    return std::to_string(*integer);
  if (const auto *text = std::get_if<std::string>(&constant))
    return quoted(*text);
  const auto *real = std::get_if<double>(&constant);
  if (!real)
    return "None";
  char buffer[32];
  std::string digits(buffer,
                     std::to_chars(buffer, std::end(buffer), *real).ptr);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0"
                                                          : digits;
}

std::string describeConstant(const Tree &tree) {
  if (tree.kind == Tree::Kind::Constant)
    return describeConstant(tree.constant);
  auto parts = llvm::map_range(tree.items, [](const Tree &item) {
    return describeConstant(item.constant);
  });
  return (tree.kind == Tree::Kind::Slice ? "slice(" : "complex(") +
         llvm::join(parts, ", ") + ")";
}

} // namespace thunderc::importer
