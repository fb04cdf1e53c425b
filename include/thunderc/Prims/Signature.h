//===- Signature.h - How a caller sees a program ----------------*- C++ -*-===//
//
// Inside the compiler a program takes and returns flat lists of tensors. The
// signature says how those are nested and named for the caller. These structs
// are `#entry.signature` in a form that is easy to edit.
//
//===----------------------------------------------------------------------===//

#ifndef THUNDERC_PRIMS_SIGNATURE_H
#define THUNDERC_PRIMS_SIGNATURE_H

#include "thunderc/Prims/DType.h"
#include "thunderc/Runtime/LayoutNeed.h"
#include "thunderc/Symbolic/Expr.h"

#include "mlir/IR/BuiltinOps.h"

#include <string>
#include <variant>
#include <vector>

namespace thunderc {

/// One argument or result, or a collection of them.
struct Tree {
  enum class Kind : uint8_t {
    Tensor,
    /// A 0-d tensor that the caller sees as a bool, an int or a float.
    Number,
    /// A value that is folded into the program.
    Constant,
    /// An argument that the program does not look at.
    Ignored,
    Tuple,
    List,
    Dict,
    /// A start, a stop and a step, each a Constant.
    Slice,
    /// A constant, whose two parts are its items.
    Complex,
  };
  /// What a prologue or an export's contract adds to an argument.
  enum Trait : uint8_t {
    /// On the tuple of all arguments: any mismatch is a failed guard.
    Guarded = 1 << 0,
    /// A collection that may hold further items.
    Open = 1 << 1,
    RequiresGrad = 1 << 2,
    RequiresNoGrad = 1 << 3,
    /// The dict of keyword arguments, which comes last.
    Keywords = 1 << 4,
    /// A further argument, whose name is the path that leads to it.
    Captured = 1 << 5,
    /// A tensor that may share no memory with another argument.
    Unaliased = 1 << 6,
  };
  /// std::monostate is None.
  using Constant =
      std::variant<std::monostate, bool, int64_t, double, std::string>;

  Kind kind = Kind::Constant;
  /// The trace's name for it; for an item of a dict, the key.
  std::string name;
  /// For Tensor and Number: its place in Signature::slots.
  unsigned slot = 0;
  Constant constant;
  std::vector<Tree> items;
  uint8_t traits = 0;
  /// For a model's parameter, buffer or constant: its key in `state_dict`.
  std::string stateKey = {};

  bool hasSlot() const { return kind == Kind::Tensor || kind == Kind::Number; }

  /// As an `#entry.tree`, and back.
  mlir::Attribute toAttribute(mlir::MLIRContext *context) const;
  static Tree of(mlir::Attribute attr);
};

/// Visits a tree, and then its items at any depth.
void forEachNode(auto &tree, auto visit) {
  visit(tree);
  for (auto &item : tree.items)
    forEachNode(item, visit);
}

/// A tensor that crosses the library's boundary.
struct Slot {
  DType dtype = DType::F32;
  Exprs sizes, strides;
  /// An argument that the program writes to.
  bool written = false;
  /// A result that lies in an earlier slot's memory, `viewOffset` elements from
  /// its start. No kernel writes it.
  std::optional<unsigned> viewOf;
  Expr viewOffset;
  runtime::LayoutNeed need;
};

struct Signature {
  /// What the library's user calls the entry.
  std::string name = "main";
  /// A tuple with an item for each positional argument.
  Tree arguments;
  Tree results;
  /// The function's arguments that the library supplies, not the caller.
  std::vector<Tree> state;
  /// The function's arguments, then its results. Import leaves this empty, and
  /// the functionalize pass fills it.
  std::vector<Slot> slots;
  unsigned numArgumentSlots = 0;

  /// The library's own two entries have no name. runtime::Library explains
  /// them.
  bool isInitializer() const { return name.empty() && state.empty(); }
  bool isMeasurer() const { return name.empty() && !state.empty(); }

  /// That of an entry, or of the entry that `function` is a variant of.
  static Signature of(mlir::Operation *function);
  /// Makes `function` an entry.
  void write(mlir::Operation *function) const;
};

/// The symbol that a new module's function gets. Nothing looks it up.
constexpr llvm::StringLiteral mainFunctionName = "program";

} // namespace thunderc

#endif // THUNDERC_PRIMS_SIGNATURE_H
