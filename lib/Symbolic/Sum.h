//===- Sum.h - What an expression shares with its copies --------*- C++ -*-===//

#ifndef THUNDERC_SYMBOLIC_SUM_H
#define THUNDERC_SYMBOLIC_SUM_H

#include "thunderc/Symbolic/Expr.h"

namespace thunderc {

/// The terms, and what is worked out once from them.
struct Expr::Sum {
  std::vector<Term> terms;
  uint64_t axes = 0;
  llvm::hash_code hash = 0;
  Range range;
};

Range rangeOfTerms(ArrayRef<Term> terms);

} // namespace thunderc

#endif // THUNDERC_SYMBOLIC_SUM_H
