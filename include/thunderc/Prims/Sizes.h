//===- Sizes.h - A program's symbols, and what it needs of them -*- C++ -*-===//

#ifndef THUNDERC_PRIMS_SIZES_H
#define THUNDERC_PRIMS_SIZES_H

#include "thunderc/Prims/Types.h"
#include "thunderc/Symbolic/Symbols.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

#define GET_OP_CLASSES
#include "thunderc/Prims/Sizes.h.inc"

namespace thunderc {

/// An entry's `#entry.sizes`, in a form that is easy to edit.
struct SizeTable {
  struct Symbol {
    Atom atom;
    std::string name;
    /// Why its range is narrower than any size's, for messages.
    std::string reason;
    /// What the trace calls it, if `name` is that of its Dim.
    std::string printedName = {};
  };
  /// A call fails with the message unless the margin is at least 0.
  struct Requirement {
    /// Whose it is: an operation's, the program's own, or its tracer's.
    enum Kind : uint8_t { Demand, Assertion, Guard };

    Expr margin;
    std::string message;
    Kind kind = Demand;
  };

  /// Those that come from the arguments, then those that come from data.
  std::vector<Symbol> symbols;
  std::vector<Requirement> requirements;
  /// The size that a number among the arguments is, by its place among those.
  std::map<unsigned, Expr> numbers;
  /// The bytes of buffers that the program asks for once it knows their size.
  Exprs reservations;

  bool empty() const { return symbols.empty() && numbers.empty(); }
  /// A symbol's place in `symbols`.
  std::optional<size_t> find(unsigned id) const;
  /// Prints it with the symbols' names.
  std::string spell(const Expr &expr) const;

  /// `function` is an entry or its aliased variant, which share one table.
  static SizeTable of(Operation *function);
  void write(Operation *function) const;
};

} // namespace thunderc

#endif // THUNDERC_PRIMS_SIZES_H
