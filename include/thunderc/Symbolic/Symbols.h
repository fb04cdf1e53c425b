//===- Symbols.h - Sizes that are known only in a call ----------*- C++ -*-===//

#ifndef THUNDERC_SYMBOLIC_SYMBOLS_H
#define THUNDERC_SYMBOLIC_SYMBOLS_H

#include "thunderc/Symbolic/Expr.h"

namespace thunderc {

/// Symbols from this number on take their value from data, while the program
/// runs. The others take it from the arguments, before it starts.
constexpr unsigned firstDataSymbol = 2'000'000;

/// Each once, those in the extent of an axis too.
SmallVector<Atom, 2> symbolsOf(const Expr &expr);
bool dependsOnData(const Expr &expr);

/// `expr` is `scale * symbol + rest`, and the rest does not name the symbol.
struct Linear {
  static std::optional<Linear> in(const Expr &expr, const Atom &symbol);

  Atom symbol;
  int64_t scale;
  Expr rest;
};

/// Which of the `sizes` gives each symbol, ordered so that a rest names only
/// earlier ones. A symbol that none gives is left out.
SmallVector<std::pair<size_t, Linear>> solveForSymbols(ArrayRef<Expr> sizes);

} // namespace thunderc

#endif // THUNDERC_SYMBOLIC_SYMBOLS_H
