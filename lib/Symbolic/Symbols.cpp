//===- Symbols.cpp - Sizes that are known only in a call ------------------===//

#include "thunderc/Symbolic/Symbols.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"

using namespace thunderc;

static void collect(const Expr &expr, SmallVector<Atom, 2> &symbols) {
  expr.walk([&](const Atom &atom) {
    if (atom.kind != AtomKind::Symbol && atom.isVariable())
      collect(atom.rhs, symbols);
    else if (atom.isVariable() && !llvm::is_contained(symbols, atom))
      symbols.push_back(atom);
  });
}

SmallVector<Atom, 2> thunderc::symbolsOf(const Expr &expr) {
  SmallVector<Atom, 2> symbols;
  collect(expr, symbols);
  return symbols;
}

bool thunderc::dependsOnData(const Expr &expr) {
  return llvm::any_of(symbolsOf(expr), [](const Atom &symbol) {
    return symbol.id >= firstDataSymbol;
  });
}

std::optional<Linear> Linear::in(const Expr &expr, const Atom &symbol) {
  for (const Term &term : expr.terms())
    if (term.factors.size() == 1 && term.factors.front() == symbol) {
      Expr rest = expr - Expr::fromAtom(symbol) * term.coefficient;
      if (!llvm::is_contained(symbolsOf(rest), symbol))
        return Linear{symbol, term.coefficient, rest};
    }
  return std::nullopt;
}

SmallVector<std::pair<size_t, Linear>>
thunderc::solveForSymbols(ArrayRef<Expr> sizes) {
  SmallVector<std::pair<size_t, Linear>> solved;
  llvm::DenseSet<unsigned> known;
  // A size that is just the symbol makes the clearest messages, so those come
  // first.
  for (bool first = true, progress = true; progress; first = false) {
    progress = first;
    for (auto [index, size] : llvm::enumerate(sizes)) {
      SmallVector<Atom, 2> open = symbolsOf(size);
      llvm::erase_if(open, [&](const Atom &s) { return known.contains(s.id); });
      if (open.size() != 1 || (first && !size.asAtom()))
        continue;
      if (auto linear = Linear::in(size, open.front())) {
        solved.emplace_back(index, *linear);
        progress = known.insert(linear->symbol.id).second;
      }
    }
  }
  return solved;
}
