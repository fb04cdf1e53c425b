//===- Syntax.cpp - Printing and parsing expressions ----------------------===//

#include "thunderc/Symbolic/Syntax.h"

#include "llvm/ADT/StringExtras.h"

using namespace thunderc;
using mlir::ParseResult;

/// In the order of AtomKind.
static constexpr llvm::StringLiteral atomNames[] = {
    "s", "i", "d", "floordiv", "mod", "min", "max"};

static void printAtom(llvm::raw_ostream &os, const Atom &atom) {
  os << atomNames[llvm::to_underlying(atom.kind)];
  if (atom.isVariable())
    os << atom.id;
  bool hasRange = atom.kind == AtomKind::Symbol &&
                  (atom.lhs != 0 || atom.rhs != Range::highest);
  if (!atom.isVariable() || hasRange)
    os << '(' << atom.lhs << ", " << atom.rhs << ')';
}

llvm::raw_ostream &thunderc::operator<<(llvm::raw_ostream &os,
                                        const Expr &expr) {
  bool first = true;
  auto printTerm = [&](int64_t coefficient, ArrayRef<Atom> factors) {
    bool subtracts = !first && coefficient < 0 && coefficient != Range::lowest;
    if (!first)
      os << (subtracts ? " - " : " + ");
    first = false;
    if (subtracts)
      coefficient = -coefficient;
    llvm::ListSeparator times("*");
    if (coefficient != 1 || factors.empty())
      os << times << coefficient;
    for (const Atom &atom : factors)
      printAtom(os << times, atom);
  };
  for (const Term &term : expr.terms())
    printTerm(term.coefficient, term.factors);
  if (first || expr.constantTerm() != 0)
    printTerm(expr.constantTerm(), {});
  return os;
}

std::string Expr::str() const {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << *this;
  return text;
}

std::string thunderc::str(ArrayRef<Expr> exprs) {
  auto texts = llvm::map_to_vector(exprs, [](auto &e) { return e.str(); });
  return "[" + llvm::join(texts, ", ") + "]";
}

static ParseResult parseFactor(mlir::AsmParser &parser, Expr &expr,
                               Variables variables) {
  llvm::SMLoc location = parser.getCurrentLocation();
  int64_t number = 0;
  if (auto parsed = parser.parseOptionalInteger(number); parsed.has_value()) {
    expr = number;
    return *parsed;
  }
  StringRef name;
  if (parser.parseKeyword(&name))
    return mlir::failure();
  Expr a = 0, b = Range::highest;
  bool hasOperands = succeeded(parser.parseOptionalLParen());
  if (hasOperands && (parseExpr(parser, a, variables) || parser.parseComma() ||
                      parseExpr(parser, b, variables) || parser.parseRParen()))
    return mlir::failure();

  unsigned id = 0;
  bool numbered = !name.drop_front().getAsInteger(10, id);
  if (numbered && name[0] == 's')
    expr = Expr::symbol(id, {a.range().min, b.range().max});
  else if (numbered && name[0] == 'i' && id < variables.axes.size())
    expr = Expr::axis(id, variables.axes[id]);
  else if (numbered && name[0] == 'd' && id < variables.dynamics.size())
    expr = Expr::dynamic(id, variables.dynamics[id]);
  else if (hasOperands && name == "floordiv")
    expr = floorDiv(a, b);
  else if (hasOperands && name == "mod")
    expr = mod(a, b);
  else if (hasOperands && (name == "min" || name == "max"))
    expr = name == "min" ? min(a, b) : max(a, b);
  else
    return parser.emitError(location) << "'" << name << "' is not in scope";
  return mlir::success();
}

ParseResult thunderc::parseExpr(mlir::AsmParser &parser, Expr &expr,
                                Variables variables) {
  expr = 0;
  for (Expr term = 1;;) {
    Expr factor;
    if (parseFactor(parser, factor, variables))
      return mlir::failure();
    term *= factor;
    if (succeeded(parser.parseOptionalStar()))
      continue;
    expr += term;
    if (succeeded(parser.parseOptionalPlus()))
      term = 1;
    else if (succeeded(parser.parseOptionalMinus()))
      term = -1;
    else
      return mlir::success();
  }
}

ParseResult thunderc::parseExprs(mlir::AsmParser &parser, Exprs &exprs,
                                 Variables variables) {
  return parser.parseCommaSeparatedList(
      mlir::AsmParser::Delimiter::Square,
      [&] { return parseExpr(parser, exprs.emplace_back(), variables); });
}
