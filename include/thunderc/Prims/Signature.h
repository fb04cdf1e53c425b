//===- Signature.h - How a caller sees a program ----------------*- C++ -*-===//
//
// Inside the compiler a program takes and returns flat lists of tensors. The
// signature says how those are nested and named for the caller. It travels from
// level to level as one attribute on the module.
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
};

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
  /// The alignment in bytes that kernels rely on, if more than the dtype's.
  unsigned alignment = 0;
  runtime::LayoutNeed need;
  /// An argument that no kernel touches, and that no result is a view of.
  bool isUnused = false;
};

struct Signature {
  /// A tuple with an item for each positional argument.
  Tree arguments;
  Tree results;
  /// The function's arguments, then its results. Import leaves this empty, and
  /// the functionalize pass fills it.
  std::vector<Slot> slots;
  unsigned numArgumentSlots = 0;
  Expr workspaceBytes;

  /// Reports a missing or malformed attribute.
  static mlir::FailureOr<Signature> read(mlir::ModuleOp module);
  void write(mlir::ModuleOp module) const;
};

/// The function that holds the program.
constexpr llvm::StringLiteral mainFunctionName = "program";
/// The same program for written arguments that share memory with others: it
/// makes each write at once, and reads arguments anew afterwards. A module has
/// it only if that could make a difference.
constexpr llvm::StringLiteral aliasedFunctionName = "program_aliased";

} // namespace thunderc

#endif // THUNDERC_PRIMS_SIGNATURE_H
